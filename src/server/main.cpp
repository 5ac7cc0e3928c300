// tablecastd --home DIR [--port N]
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <span>

#include <fcntl.h>
#include <malloc.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/http/listener.h"
#include "api/http/traffic.h"
#include "api/routes/routes.h"
#include "base/limits.h"
#include "base/log.h"
#include "base/text.h"
#include "connectors/plugin/ambient_loan.h"
#include "dataset/service/datasets.h"
#include "engine/engine.h"
#include "engine/upkeep/upkeep.h"
#include "events/topics.h"
#include "operations/disk_watch.h"
#include "operations/freshness.h"
#include "server/installation.h"
#include "server/settings.h"
#include "server/tasks.h"
#include "workers/worker_user.h"

namespace tablecast::server {
namespace {

// Takes no new work, and returns once the attempts and requests in progress have ended, or `patience` has, or another
// of `endings` has come. Those signals must be blocked.
void drain(engine::PlanControl& plans, events::Topics& topics, api::Traffic& traffic, std::chrono::seconds patience,
           const sigset_t& endings) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  const auto wait_for = [&](const auto& is_done) {
    constexpr timespec pause{.tv_nsec = 5'000'000};
    while (!is_done()) {
      if (::sigtimedwait(&endings, nullptr, &pause) > 0 || std::chrono::steady_clock::now() > deadline) return false;
    }
    return true;
  };
  traffic.start_draining();
  plans.stop_starting();
  if (!wait_for([&] { return plans.is_idle(); })) return log_info("Stopping the attempts that are still running");
  // Only now, so that whoever waits for a plan hears of its end. Nothing more can come of any wait.
  plans.end_waits();
  topics.shut_down();
  if (!wait_for([&] { return traffic.is_idle(); })) log_info("Ending the requests that are still open");
}

struct Options {
  Home home;
  std::optional<int> port;
};

std::optional<Options> parse_options(std::span<char*> arguments) {
  Options options;
  for (; arguments.size() >= 2; arguments = arguments.subspan(2)) {
    const std::string_view flag = arguments[0];
    const auto port = parse_integer(arguments[1]).value_or(-1);
    if (flag == "--home" && *arguments[1] != '\0') {
      options.home.root = std::filesystem::absolute(arguments[1]).lexically_normal();
    } else if (flag == "--port" && port >= 0 && port <= 65535) {
      options.port = static_cast<int>(port);
    } else {
      return std::nullopt;
    }
  }
  return arguments.empty() && !options.home.root.empty() ? std::optional(options) : std::nullopt;
}

// The folder itself may be one that others use, so each thing in it is made private on its own.
Descriptor claim(const Home& home) {
  using std::filesystem::exists;
  create_folders(home.root);
  auto lock = lock_home(home);
  if (!exists(home.catalog()) && (exists(home.store()) || exists(home.scratch()))) {
    fail(Code::invalid, "{} has a store or scratch folder but no catalog. Restore {}, or use another folder",
         home.root.string(), home.catalog().filename().string());
  }
  for (const auto& file : {home.catalog(), home.events()}) open_file(file, O_RDWR | O_CREAT, 0600);
  // What scratch holds belongs to attempts that can no longer commit.
  std::filesystem::remove_all(home.scratch());
  for (const auto& folder : {home.store(), home.scratch(), home.datasets()}) {
    create_folders(folder);
    ::chmod(folder.c_str(), 0700);
  }
  return lock;
}

std::string read_token(const Home& home) {
  if (!std::filesystem::exists(home.token())) replace_file(home.token(), random_id() + random_id() + "\n", 0600);
  std::string token(trim(read_file(home.token())));
  if (token.empty()) fail(Code::invalid, "{} is empty. Delete it to get a new token", home.token().string());
  return token;
}

// Returns the server's URL, as this machine can reach it.
std::string bind_port(api::Listener& listener, const Settings& settings, std::optional<int> wanted) {
  constexpr int usual_port = 2457;
  const std::string& address = settings.listen;
  auto port = listener.bind_port(address, wanted.value_or(usual_port));
  // Clients on other machines could not follow it to another port.
  if (!port && !wanted && settings.is_loopback()) port = listener.bind_port(address, 0);
  if (!port) {
    fail(Code::invalid, "Cannot listen on port {}: it is taken or not allowed on {}", wanted.value_or(usual_port),
         address);
  }
  const std::string host = address == "0.0.0.0" ? "127.0.0.1" : address == "::" ? "::1" : address;
  return formatted("{}://{}:{}", settings.transport.certificate ? "https" : "http",
                   host.contains(':') ? "[" + host + "]" : host, *port);
}

// Blocked before any thread starts, so that only sigwait sees them.
sigset_t prepare_process() {
  // Otherwise each batch's buffers go back to the system, and are faulted in and zeroed again for the next.
  ::mallopt(M_MMAP_THRESHOLD, 4 * limits::mebibyte);
  ::mallopt(M_TRIM_THRESHOLD, 8 * limits::mebibyte);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);
  if (rlimit files{}; ::getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &files);
  }
  sigset_t endings;
  ::sigemptyset(&endings);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) ::sigaddset(&endings, signal);
  ::pthread_sigmask(SIG_BLOCK, &endings, nullptr);
  return endings;
}

// Those of its own keys, and of any that it hands to workers on other machines.
std::vector<std::string> store_secrets(const Settings& settings) {
  if (!settings.store) return {};
  const auto& own = settings.store->bucket.credentials;
  std::vector secrets{own.secret_access_key, own.session_token};
  // The chain starts with the variables.
  if (const char* first = std::getenv("AWS_SECRET_ACCESS_KEY"); first != nullptr && own.is_ambient)
    secrets.emplace_back(first);
  if (const auto* named = std::get_if<net::AwsCredentials>(&settings.store->worker_keys))
    secrets.insert(secrets.end(), {named->secret_access_key, named->session_token});
  return secrets;
}

void serve(const Options& options) {
  const sigset_t endings = prepare_process();
  trust_system_certificates();
  const Home& home = options.home;
  const Descriptor lock = claim(home);
  const Settings settings = read_settings(home);
  configure_log(settings.log, home.log());
  net::set_ambient_policy(settings.ambient);
  connect::withhold_from_loans(store_secrets(settings));
  if (settings.workers.user) workers::admit_to_scratch(*settings.workers.user, home);
  api::ServerFacts facts{.token = read_token(home), .started = now(), .stop = [] { ::kill(::getpid(), SIGINT); }};

  events::Topics topics(home);
  // These outlive the listeners, whose requests use them.
  std::optional<engine::Engine> engine;
  std::optional<dataset::Datasets> datasets;
  std::optional<operations::FailureTopics> failures;
  std::optional<operations::FreshnessWatch> freshness;
  std::optional<operations::DiskWatch> disk;
  std::optional<engine::Upkeep> upkeep;
  api::Traffic traffic;
  std::optional<access::Control> control;
  std::optional<api::Gate> gate;
  api::Listener local;
  api::Listener network(settings.transport);
  facts.url = bind_port(network, settings, options.port ? options.port : settings.port);
  engine.emplace(home, settings.store ? &*settings.store : nullptr, settings.engine, settings.workers, settings.sql);
  auto& folder = engine->folder();
  auto& readers = folder.catalog().readers;
  const auto& topologies = engine->topologies();
  auto& editor = engine->editor();
  auto& plans = engine->plans();
  auto& streams = engine->streams();
  auto& runner = engine->runner();
  if (folder.is_paused()) topics.pause();
  datasets.emplace(folder, topologies, editor, plans, streams, topics);
  failures.emplace(editor, plans, topics);
  freshness.emplace(folder, editor, topics);
  disk.emplace(folder, topologies, topics);
  upkeep.emplace(folder, topologies, plans, runner, topics, settings.engine);
  control.emplace(folder.catalog().database, facts.token);
  gate.emplace(*control, folder.catalog().folder, settings.transport.is_secure());
  local.bind_socket(home.socket());

  const auto router = std::make_shared<api::Router>(*gate, traffic, [&folder] { return folder.is_paused(); });
  api::add_openapi_routes(*router);
  api::add_login_routes(*router, *gate);
  api::add_user_routes(*router, topologies, *control);
  api::add_namespace_routes(*router, {topologies, folder, editor, *datasets, control->keyring});
  api::add_function_routes(*router, {topologies, readers, editor, plans, streams, runner});
  api::add_lifecycle_routes(*router, {topologies, folder, editor, plans, *upkeep, runner, *datasets, topics});
  api::add_table_routes(*router, {topologies, folder, editor, runner.sql()});
  api::add_version_routes(*router, {topologies, folder});
  api::add_plan_routes(*router, {topologies, readers, plans});
  api::add_console_routes(*router, settings.console);
  api::add_topic_routes(*router, topologies, topics);
  api::add_operation_routes(
      *router, {topologies, folder, editor, plans, *upkeep, runner, topics, *failures, *disk, *settings.memory}, facts);
  api::add_dataset_routes(*router, topologies, *datasets);
  api::add_data_routes(*router, *datasets);
  local.serve(router);
  network.serve(router);
  log_info(formatted("Tablecast {} serves {} at {}", TABLECAST_VERSION, home.root.string(), facts.url));
  if (folder.is_paused())
    log_info("Paused, as the data folder is a restored backup or a copy. To go on: tablecast server resume");

  int signal = 0;
  ::sigwait(&endings, &signal);
  log_info("Stopping");
  // Being killed is always safe, so a call that will not end need not be waited for.
  constexpr unsigned grace_seconds = 10;
  const auto patience = signal == SIGTERM ? settings.drain : std::chrono::seconds(0);
  ::alarm(grace_seconds + static_cast<unsigned>(patience.count()));
  std::filesystem::remove(home.socket());
  if (patience.count() > 0) drain(plans, topics, traffic, patience, endings);
  ::alarm(grace_seconds);
  engine->shut_down();
  topics.shut_down();
}

}  // namespace
}  // namespace tablecast::server

int main(int count, char** arguments) {
  using namespace tablecast;
  if (count > 1 && *arguments[1] != '-') return server::run_task(std::span(arguments, count).subspan(1));
  const auto options = server::parse_options(std::span(arguments, count).subspan(1));
  if (!options) {
    std::fputs("Usage: tablecastd --home DIR [--port N]\nUsually started by: tablecast server start\n", stderr);
    return 2;
  }
  try {
    server::serve(*options);
    return 0;
  } catch (const std::exception&) {
    const Error error = current_error();
    log_error(error.what());
    return exit_code(error.code());
  }
}
