#include "cli/client/local_server.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <thread>

#include <fcntl.h>
#include <nlohmann/json.hpp>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/environment.h"
#include "base/error.h"
#include "base/json.h"
#include "base/limits.h"
#include "base/process.h"
#include "base/text.h"
#include "cli/client/http.h"

namespace tablecast::cli {
namespace {

using namespace std::chrono;

template <typename Condition>
void wait_for_server(const Home& home, std::string_view change, const Condition& is_done) {
  const auto give_up = steady_clock::now() + seconds(limits::server_change_seconds);
  while (!is_done()) {
    if (steady_clock::now() > give_up) {
      fail(Code::unavailable, "The server did not {} within {} seconds. See {}", change, limits::server_change_seconds,
           home.log().string());
    }
    std::this_thread::sleep_for(milliseconds(4));
  }
}

// A server that is shutting down may still accept a connection, and then drop or refuse it.
std::optional<std::string> try_request(const Home& home, const HttpRequest& request) {
  try {
    const auto reply = send_request(UnixSocket{home.socket()}, request);
    return reply && reply->is_success() ? std::optional(reply->body) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::optional<std::int64_t> answering_pid(const Home& home) {
  const auto body = try_request(home, {"GET", "/api/v1/server"});
  if (!body) return std::nullopt;
  const Json status = parse_json(*body);
  return JsonObject(status).optional_integer("pid");
}

bool is_locked(const Home& home) {
  const Descriptor lock(::open(home.lock().c_str(), O_RDONLY | O_CLOEXEC));
  return lock && ::flock(lock.get(), LOCK_SH | LOCK_NB) != 0;
}

// A zombie counts: in a container, nothing may ever reap it. Its files stay open until its last thread has ended.
bool has_gone(std::int64_t pid) {
  try {
    const auto status = read_file(formatted("/proc/{}/stat", pid));
    return status.substr(status.rfind(')')).starts_with(") Z") &&
           std::ranges::distance(std::filesystem::directory_iterator(formatted("/proc/{}/task", pid))) == 1;
  } catch (const std::exception&) {
    return true;
  }
}

Command server_command(const Home& home, const std::vector<std::string>& options) {
  Command command{.program = own_executable().parent_path() / "tablecastd",
                  .arguments = {"--home", home.root.string()}};
  command.arguments.insert(command.arguments.end(), options.begin(), options.end());
  return command;
}

// The last lines that were added to the log after `start`.
std::string log_tail(const Home& home, off_t start) {
  constexpr off_t shown_bytes = 2'000;
  const auto log = open_file(home.log(), O_RDONLY);
  const off_t from = std::max(start, ::lseek(log.get(), 0, SEEK_END) - shown_bytes);
  ::lseek(log.get(), from, SEEK_SET);
  std::string tail(shown_bytes, '\0');
  tail.resize(read_some(log, tail, home.log()));
  if (from > start) tail.erase(0, tail.find('\n') + 1);
  return std::string(trim(tail));
}

}  // namespace

Home local_home() {
  const auto chosen = variable("TABLECAST_HOME");
  const auto user = variable("HOME");
  if (!chosen && !user) fail(Code::invalid, "Set TABLECAST_HOME to a data folder");
  const Path root = std::filesystem::absolute(chosen ? Path(*chosen) : Path(*user) / ".local/share/tablecast");
  return {root.has_filename() ? root : root.parent_path()};
}

void create_home(const Home& home) {
  create_folders(home.root.parent_path());
  if (::mkdir(home.root.c_str(), 0700) != 0 && !std::filesystem::is_directory(home.root)) {
    fail_with_errno("Cannot create the data folder " + home.root.string());
  }
}

void start_local_server(const Home& home, const std::vector<std::string>& options) {
  create_home(home);
  const auto log = open_file(home.log(), O_WRONLY | O_CREAT | O_APPEND, 0600);
  const off_t log_start = ::lseek(log.get(), 0, SEEK_END);
  Command command = server_command(home, options);
  command.folder = "/";
  command.output = log.get();
  command.environment = all_variables();

  int child = 0;
  wait_for_server(home, "start", [&] {
    if (answering_pid(home)) return true;
    if (int status = 0; child != 0 && ::waitpid(child, &status, WNOHANG) != 0) {
      const bool lost_the_race = WIFEXITED(status) && WEXITSTATUS(status) == exit_code(Code::conflict);
      if (!lost_the_race) {
        fail(Code::unavailable, "The server could not start. The end of {}:\n{}", home.log().string(),
             log_tail(home, log_start));
      }
      child = 0;
    }
    // Whoever holds the lock will either answer or, if it is shutting down, let go.
    if (child == 0 && !is_locked(home)) child = start_detached(command);
    return false;
  });
}

void become_local_server(const Home& home, const std::vector<std::string>& options) {
  create_home(home);
  Command command = server_command(home, options);
  std::string program = command.program.string();
  std::vector<char*> words{program.data()};
  for (auto& argument : command.arguments) words.push_back(argument.data());
  words.push_back(nullptr);
  ::execv(program.c_str(), words.data());
  fail_with_errno("Cannot run " + program);
}

Json run_server_task(const std::vector<std::string>& words) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) fail_with_errno("Cannot make a pipe");
  const Descriptor output(ends[0]);
  Descriptor input(ends[1]);
  Command command = server_command({}, {});
  command.arguments = words;
  command.output = input.get();
  command.environment = all_variables();
  ChildProcess child(command);
  input = {};
  std::string text;
  std::array<char, 1 << 14> buffer;
  while (const auto count = read_some(output, buffer, command.program)) text.append(buffer.data(), count);
  const auto last_line = split(trim(text), "\n").back();
  Json result = is_valid_json(last_line) ? parse_json(last_line) : Json();
  if (!result.is_object()) fail(Code::internal, "tablecastd ended with {}. {}", child.stop(), trim(text));
  const JsonObject fields(result);
  if (fields.has("code")) throw Error(parse_code(fields.text("code")), fields.text("message"));
  return result;
}

bool stop_local_server(const Home& home) {
  std::optional<std::int64_t> pid;
  // A holder of the lock that does not answer is starting or stopping.
  wait_for_server(home, "answer", [&] {
    pid = answering_pid(home);
    return pid || !is_locked(home);
  });
  if (!pid) return false;
  try_request(home, {"POST", "/api/v1/server/stop"});
  // Another command may start the next server at once.
  wait_for_server(home, "stop", [&] { return has_gone(*pid) && (!is_locked(home) || answering_pid(home)); });
  return true;
}

}  // namespace tablecast::cli
