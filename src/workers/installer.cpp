#include "workers/installer.h"

#include <array>

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "workers/time_limit.h"
#include "workers/worker_user.h"

namespace tablecast::run {
namespace {

constexpr int install_seconds = 30 * 60;  // LIMIT

// How the server's owner tells pip where packages are.
bool is_for_pip(std::string_view variable) {
  const auto name = to_lower(variable.substr(0, variable.find('=')));
  return name.starts_with("pip_") || name == "http_proxy" || name == "https_proxy" || name == "no_proxy";
}

std::string read_to_end(const Descriptor& output, const ChildProcess& process, const std::stop_token& stop) {
  constexpr int patience_ms = 50;
  RunLog log;
  std::array<char, 4096> buffer{};
  while (!stop.stop_requested()) {
    const bool had_ended = process.has_ended();
    pollfd wait{output.get(), POLLIN, 0};
    const auto count = ::poll(&wait, 1, patience_ms) > 0 ? ::read(output.get(), buffer.data(), buffer.size()) : -1;
    if (count > 0) {
      log.append({buffer.data(), static_cast<std::size_t>(count)});
    } else if (had_ended) {
      return std::string(trim(log.text()));
    }
  }
  fail(Code::canceled, "Stopped");
}

std::string run_script(const WorkerSettings& settings, const Path& folder, const std::vector<std::string>& arguments,
                       const std::stop_token& stop) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) fail_with_errno("Cannot start the installer");
  const Descriptor output(ends[0]);
  const Descriptor their_output(ends[1]);
  Command command = python_command(settings, folder);
  command.arguments.push_back(settings.package_folder / "tablecast/worker/install.py");
  command.arguments.append_range(arguments);
  command.output = their_output.get();
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (is_for_pip(*variable)) command.environment.emplace_back(*variable);
  }

  if (settings.user) give_folder(folder, *settings.user);
  ChildProcess process(command);
  std::string text;
  TimeLimit(install_seconds, stop).spend([&](const std::stop_token& token) {
    text = read_to_end(output, process, token);
  });
  if (const auto ending = process.stop(); ending != "exit code 0") {
    throw Error(Code::user_code, text.empty() ? "The installer ended with " + ending : text);
  }
  return text;
}

}  // namespace

std::string describe_python(const WorkerSettings& settings, const Path& scratch, const std::stop_token& stop) {
  const ScratchFolder work(scratch);
  return run_script(settings, work.path(), {"describe"}, stop);
}

void install_environment(const WorkerSettings& settings, const Path& scratch, const Path& root,
                         const std::string& folder, const Path& environment, const std::stop_token& stop) {
  const ScratchFolder work(scratch);
  const Path partial = work.path() / "environment";
  run_script(settings, work.path(), {"build", partial, root, folder, TABLECAST_VERSION}, stop);
  if (settings.user) let_through(work.path(), *settings.user);  // So that what is checked here is what is moved.
  const auto built = open_file(partial, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  // One call, where syncing each of many thousand files would take minutes.
  if (::syncfs(built.get()) != 0) fail_with_errno("Cannot write " + environment.string());
  create_folders(environment.parent_path());
  if (settings.user) let_through(environment.parent_path(), *settings.user);
  publish_files(std::array{Move{partial, environment}});
}

}  // namespace tablecast::run
