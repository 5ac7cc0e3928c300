#include "connectors/plugin/plugin_host.h"

#include <algorithm>
#include <future>
#include <thread>

#include <arrow/record_batch.h>
#include <fcntl.h>
#include <nlohmann/json.hpp>
#include <sys/stat.h>
#include <unistd.h>

#include "base/limits.h"
#include "base/retry.h"
#include "base/text.h"
#include "connectors/plugin/ambient_loan.h"
#include "formats/parquet/parquet_reader.h"
#include "net/http/ambient.h"
#include "store/parquet/file_writer.h"
#include "store/parquet/scan_reader.h"
#include "workers/protocol.h"
#include "workers/worker_user.h"

namespace tablecast::connect {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

constexpr std::size_t most_idle = 4;
// Less than the time after which an idle worker exits by itself.
constexpr std::chrono::minutes longest_idle(4);
constexpr double longest_pause_seconds = 3600;  // LIMIT

// The clouds' libraries look for keys in the server's home folder and at a metadata service, unless told not to.
std::vector<std::string> cloud_variables(const Connection& connection) {
  if (borrows_identity(connection)) return {};
  return {"AWS_EC2_METADATA_DISABLED=true", "AWS_SHARED_CREDENTIALS_FILE=/dev/null", "AWS_CONFIG_FILE=/dev/null",
          "NO_GCE_CHECK=true"};
}

// Whichever of its fields are marked as secrets.
bool is_same(const Connection& a, const Connection& b) {
  return a.type == b.type && std::ranges::equal(a.fields, b.fields, [](const auto& x, const auto& y) {
           return x.first == y.first && x.second.text == y.second.text;
         });
}

PluginHost& host_of(const Session& session) {
  if (session.plugins == nullptr) fail(Code::invalid, "A plug-in's connection cannot be used here");
  return *session.plugins;
}

// The one local file that holds just these rows and columns, if there is one.
std::optional<Path> only_file(const Scan& rows) {
  const auto files = rows.files();
  if (files.size() != 1 || rows.has_deletions() || files[0].content || files[0].remote ||
      files[0].form != DataFile::Form::loose) {
    return std::nullopt;
  }
  Path path = from_file_uri(files[0].uri);
  return store::scan_of_file(path).schema == rows.schema ? std::optional(std::move(path)) : std::nullopt;
}

}  // namespace

// A worker, and the thread that started it: the kernel ties its life to that thread.
class PluginHost::Process {
 public:
  Process(workers::WorkerSettings settings, const Path& folder, Connection served) : connection(std::move(served)) {
    settings.module = "tablecast.plugin";
    settings.variables = cloud_variables(connection);
    std::packaged_task<std::unique_ptr<workers::Worker>()> start(
        [&] { return std::make_unique<workers::Worker>(settings, folder); });
    auto started = start.get_future();
    parent_ = std::jthread([start = std::move(start)](const std::stop_token& stop) mutable {
      start();
      while (sleep_unless_stopped(std::chrono::hours(1), stop)) {
      }
    });
    worker = started.get();
  }

 private:
  std::jthread parent_;

 public:
  const Connection connection;
  std::unique_ptr<workers::Worker> worker;
  Clock::time_point last_used;
};

PluginHost::PluginHost(workers::WorkerSettings settings, Home home)
    : settings_(std::move(settings)), home_(std::move(home)) {}

PluginHost::~PluginHost() = default;

std::unique_ptr<PluginHost::Process> PluginHost::take(const Connection& connection) {
  const Lock lock(mutex_);
  idle_.remove_if(
      [](const auto& idle) { return !idle->worker->is_reusable() || Clock::now() - idle->last_used > longest_idle; });
  const auto found =
      std::ranges::find_if(idle_, [&](const auto& idle) { return is_same(idle->connection, connection); });
  if (found == idle_.end()) return nullptr;
  auto process = std::move(*found);
  idle_.erase(found);
  return process;
}

void PluginHost::keep(std::unique_ptr<Process> process) {
  process->last_used = Clock::now();
  const Lock lock(mutex_);
  idle_.push_front(std::move(process));
  if (idle_.size() > most_idle) idle_.pop_back();
}

PluginCall::PluginCall(const Session& session, std::string name, bool is_fresh)
    : session_(session),
      host_(host_of(session)),
      name_(std::move(name)),
      variables_(lent_variables(session.connection)),
      shared_(host_.home_.scratch()),
      work_folder_(shared_.path() / "work"),
      process_(host_.take(session.connection)) {
  while (is_fresh && process_) process_ = host_.take(session.connection);
  fs::create_directory(work_folder_);
  if (const auto& user = host_.settings_.user) {
    workers::give_folder(work_folder_, *user);
    workers::set_mode(shared_.path(), 0711);
  }
}

PluginCall::~PluginCall() = default;

Json PluginCall::run(Json request, const std::stop_token& stop, const Answerer& answer) {
  Json fields = Json::object();
  for (const auto& [name, value] : session_.connection.fields) {
    fields[name] = {{"value", value.text}, {"secret", value.secret}};
  }
  request["connection"] = {{"type", session_.connection.type}, {"fields", std::move(fields)}};
  // In the request, as any process of the worker's user could read the environment that it was started with.
  for (const auto& [name, value] : variables_.fields) request["variables"][name] = value.text;
  // A plug-in may learn of addresses that its connection does not name.
  if (borrows_identity(session_.connection)) request["ambient_endpoints"] = net::ambient_policy().endpoints;
  request["data_folder"] = session_.home.string();
  request["folder"] = work_folder_.string();
  if (session_.facts != nullptr) request["context"] = workers::context_json(*session_.facts);
  if (session_.attributes != nullptr) request["context"]["attributes"] = to_json(*session_.attributes);

  Json reply = exchange(request, stop, true);
  while (reply.contains("ask")) reply = exchange(answer(JsonObject(reply)), stop, false);

  if (const auto error = JsonObject(reply).optional_object("error")) {
    process_.reset();  // Nothing that it had begun may land later.
    if (const auto trace = error->optional_text("traceback")) session_.log(variables_.redact(*trace));
    const auto retry = error->optional_object("retry");
    const auto after = retry ? retry->optional_number("after").value_or(0) : 0;
    if (session_.facts == nullptr) {
      sleep_unless_stopped(std::chrono::milliseconds(std::llround(std::min(after, longest_pause_seconds) * 1000)),
                           session_.stop);
    } else if (retry) {
      session_.run_log->ask_for_pause(after);
    }
    fail(retry ? Code::unavailable : Code::user_code, "{}: {}", name_, variables_.redact(error->text("message")));
  }
  if (session_.attributes != nullptr)
    *session_.attributes = attributes_from_json(JsonObject(reply).value("attributes"));
  const auto masked = [this](std::string_view text) { return variables_.redact(session_.connection.redact(text)); };
  for (const auto& [name, value] : JsonObject(reply).object("metadata").json().items()) {
    session_.run_log->note_metadata(masked(name), value.is_string() ? Json(masked(value.get<std::string>())) : value);
  }
  if (const auto message = JsonObject(reply).optional_text("message")) reply["message"] = variables_.redact(*message);
  host_.keep(std::move(process_));
  return reply;
}

// Each exchange is a turn of its own, so that a stream does not stay the oldest work for ever.
Json PluginCall::exchange(const Json& message, const std::stop_token& stop, bool is_first) {
  RunLog printed;
  Json reply;
  try {
    MemoryBudget::Turn turn(*host_.settings_.budget, {.limit_bytes = host_.settings_.memory_bytes});
    is_first ? turn.wait(stop) : turn.start_now();
    bool is_attached = process_ && turn.attach(process_->worker->account());
    if (!is_attached && is_first) {
      process_ = std::make_unique<PluginHost::Process>(host_.settings_, host_.home_.scratch(), session_.connection);
      process_->worker->wait_until_ready(stop);
      is_attached = turn.attach(process_->worker->account());
    }
    // It writes to another system, so it cannot simply be started again.
    if (!is_attached || !turn.pin()) throw workers::Evicted();
    reply = parse_json(process_->worker->exchange(to_text(message), printed, stop, std::nullopt, !is_first));
  } catch (const workers::Evicted&) {
    copy_output(printed, true);
    fail(Code::unavailable, "{}: It was stopped to leave memory for other work. See the setting memory_mb", name_);
  } catch (const Error& error) {
    copy_output(printed, true);
    throw Error(error.code(), variables_.redact(error.what())).at(name_);
  }
  copy_output(printed, !reply.contains("ask"));
  for (const auto& warning : JsonObject(reply).texts("warnings")) session_.warn(variables_.redact(warning));
  return reply;
}

// In whole lines, as half of a secret would not be masked.
void PluginCall::copy_output(const RunLog& printed, bool is_last) {
  unfinished_line_ += printed.text();
  const bool takes_all = is_last || unfinished_line_.size() > limits::log_bytes_per_attempt;
  const auto end = takes_all ? unfinished_line_.size() : unfinished_line_.rfind('\n') + 1;
  if (end == 0) return;
  const auto lines = std::string_view(unfinished_line_).substr(0, end - (unfinished_line_[end - 1] == '\n' ? 1 : 0));
  session_.log(variables_.redact(lines));
  unfinished_line_.erase(0, end);
}

// Never a link, as a plug-in may move the file to where someone changes it.
std::string PluginCall::lend(const Scan& rows) const {
  const Path path = shared_.new_file(".parquet");
  if (const auto original = only_file(rows)) {
    fs::copy_file(*original, path);
  } else {
    store::FileWriter writer(path, rows.schema);
    store::ScanReader reader(rows);
    while (const auto batch = reader.next()) {
      throw_if_stopped(session_.stop);
      writer.write(*batch);
    }
    writer.finish();
  }
  workers::set_mode(path, 0644);
  return path;
}

// Through a descriptor, as a link could make the server read for the worker what the worker cannot.
Scan PluginCall::take(const std::string& file, const std::string& description) const {
  const Path path = work_folder_ / Path(file).filename();
  const Descriptor opened(::open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  const auto& user = host_.settings_.user;
  struct stat facts{};
  if (!opened || ::fstat(opened.get(), &facts) != 0 || !S_ISREG(facts.st_mode) || (user && facts.st_uid != user->id)) {
    fail(Code::user_code, "{}: {} is not a file of its own", name_, description);
  }
  fs::remove(path);
  const formats::InputFile input{description, formatted("/proc/self/fd/{}", opened.get())};
  return at_place(name_, [&] { return formats::read_parquet(session_, {&input, 1}).front(); });
}

}  // namespace tablecast::connect
