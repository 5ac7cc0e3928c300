#include "base/process.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

#include <fcntl.h>
#include <grp.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"

namespace tablecast {
namespace {

using Length = std::uint32_t;  // Little-endian, as is every machine that the dependencies are built for.

constexpr int channel_number = 3;
constexpr int cannot_execute = 127;

std::vector<char*> null_terminated(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (auto& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

// Runs between fork and exec, so it makes system calls only.
void arrange_descriptors(const Command& command) {
  // Moved out of the way first, as either may already have one of the target numbers.
  const int output = ::fcntl(command.output, F_DUPFD, channel_number + 1);
  const int channel = ::fcntl(command.channel, F_DUPFD, channel_number + 1);
  ::dup2(::open("/dev/null", O_RDONLY), STDIN_FILENO);
  ::dup2(output, STDOUT_FILENO);
  ::dup2(output, STDERR_FILENO);
  if (channel >= 0) ::dup2(channel, channel_number);
  const int first_closed = channel >= 0 ? channel_number + 1 : channel_number;
  if (::syscall(SYS_close_range, first_closed, ~0U, 0) == 0) return;
  constexpr int usual_descriptor_limit = 65536;  // Kernels before 5.9 have no close_range.
  for (int number = first_closed; number < usual_descriptor_limit; ++number) ::close(number);
}

bool become(const SystemUser& user) {
  return ::setgroups(0, nullptr) == 0 && ::setgid(user.group) == 0 && ::setuid(user.id) == 0 &&
         ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0;
}

int start(const Command& command, bool dies_with_parent) {
  if (::access(command.program.c_str(), X_OK) != 0) fail_with_errno("Cannot run " + command.program.string());
  std::vector<std::string> arguments{command.program.string()};
  arguments.insert(arguments.end(), command.arguments.begin(), command.arguments.end());
  auto environment = command.environment;
  const auto argv = null_terminated(arguments);
  const auto envp = null_terminated(environment);

  const pid_t parent = ::getpid();
  const pid_t pid = ::fork();
  if (pid < 0) fail_with_errno("Cannot start " + command.program.string());
  if (pid > 0) return pid;

  ::setsid();
  // First, as a change of user clears the signal.
  if (command.user && !become(*command.user)) ::_exit(cannot_execute);
  if (dies_with_parent && (::prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || ::getppid() != parent)) ::_exit(cannot_execute);
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  arrange_descriptors(command);
  if (command.folder.empty() || ::chdir(command.folder.c_str()) == 0) ::execve(argv[0], argv.data(), envp.data());
  ::_exit(cannot_execute);
}

// Empty if the process has gone.
std::string proc_text(const Path& path) {
  try {
    return read_file(path);
  } catch (const Error&) {
    return "";
  }
}

ProcessMemory parse_statm(std::string_view text) {
  const auto pages = split(text, " ");
  if (pages.size() < 3) return {};
  const std::int64_t page = ::sysconf(_SC_PAGESIZE);
  const auto resident = parse_integer(pages[1]).value_or(0) * page;
  return {resident, resident - parse_integer(pages[2]).value_or(0) * page};
}

ProcessMemory memory_of(int pid) { return parse_statm(proc_text(formatted("/proc/{}/statm", pid))); }

// Its private bytes, with each page that a fork has left shared divided among those that share it.
std::int64_t proportional_bytes(int pid) {
  constexpr std::string_view label = "Pss_Anon:";
  const auto text = proc_text(formatted("/proc/{}/smaps_rollup", pid));
  const auto found = text.find(label);
  if (found == std::string::npos) return memory_of(pid).private_bytes;  // Kernels before 5.3.
  const auto rest = std::string_view(text).substr(found + label.size());
  return parse_integer(trim(rest.substr(0, rest.find("kB")))).value_or(0) * 1024;
}

struct Descendant {
  int pid;
  int parent;
};

std::vector<Descendant> descendants_of(int root) {
  std::vector<Descendant> found;
  const auto add_children = [&](int parent) {
    std::error_code error;
    for (std::filesystem::directory_iterator thread(formatted("/proc/{}/task", parent), error), end;
         !error && thread != end; thread.increment(error)) {
      const auto children = proc_text(thread->path() / "children");
      for (const auto word : split(children, " ")) {
        if (const auto pid = parse_integer(word)) found.push_back({static_cast<int>(*pid), parent});
      }
    }
  };
  add_children(root);
  for (std::size_t next = 0; next < found.size();) add_children(found[next++].pid);
  return found;
}

// Between vfork and exec a child shows its parent's memory as its own.
bool borrows_memory(const Descendant& child) {
  const auto before = memory_of(child.parent).resident_bytes;
  const auto own = memory_of(child.pid).resident_bytes;
  const auto after = memory_of(child.parent).resident_bytes;
  return own >= std::min(before, after) && own <= std::max(before, after);
}

}  // namespace

ChildProcess::ChildProcess(const Command& command) : pid_(start(command, true)) {}

ChildProcess::~ChildProcess() { stop(); }

ProcessMemory ChildProcess::memory() const { return parse_statm(read_file(formatted("/proc/{}/statm", pid_))); }

std::int64_t ChildProcess::descendants_bytes() const {
  std::int64_t bytes = 0;
  for (const auto& descendant : descendants_of(pid_)) {
    if (!borrows_memory(descendant)) bytes += proportional_bytes(descendant.pid);
  }
  if (bytes == 0) return 0;
  // What they share with the child is in its private bytes already.
  const auto own = memory_of(pid_).private_bytes;
  return std::clamp<std::int64_t>(bytes + proportional_bytes(pid_) - own, 0, bytes);
}

void ChildProcess::kill() const {
  if (ending_) return;
  const auto descendants = descendants_of(pid_);  // Some may have left its process group.
  ::kill(-pid_, SIGKILL);
  ::kill(pid_, SIGKILL);  // It may not have made its session yet.
  for (const auto& descendant : descendants) ::kill(descendant.pid, SIGKILL);
}

bool ChildProcess::has_ended() const {
  siginfo_t info{};
  return ending_ || (::waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid != 0);
}

std::string ChildProcess::stop() {
  if (ending_) return *ending_;
  kill();
  int status = 0;
  while (::waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
  }
  ending_ = WIFSIGNALED(status) ? formatted("signal {} ({})", WTERMSIG(status), ::strsignal(WTERMSIG(status)))
                                : formatted("exit code {}", WEXITSTATUS(status));
  return *ending_;
}

int start_detached(const Command& command) { return start(command, false); }

Path own_executable() { return std::filesystem::read_symlink("/proc/self/exe"); }

std::pair<Descriptor, Descriptor> connected_pair() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) fail_with_errno("Cannot start a worker");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

std::string framed(std::string_view message) {
  const auto length = static_cast<Length>(message.size());
  return std::string(reinterpret_cast<const char*>(&length), sizeof length).append(message);
}

std::optional<std::string_view> take_message(std::string_view& received) {
  Length length = 0;
  if (received.size() < sizeof length) return std::nullopt;
  std::memcpy(&length, &received.front(), sizeof length);
  if (length > limits::worker_message_bytes) {
    fail(Code::too_large, "The worker's reply is over {} MiB", limits::worker_message_bytes / limits::mebibyte);
  }
  if (received.size() - sizeof length < length) return std::nullopt;
  const auto message = received.substr(sizeof length, length);
  received.remove_prefix(sizeof length + length);
  return message;
}

}  // namespace tablecast
