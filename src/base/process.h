// Child processes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/files.h"

namespace tablecast {

struct SystemUser {
  std::string name;
  unsigned id = 0;
  unsigned group = 0;
  Path home;
};

struct Command {
  Path program;
  std::vector<std::string> arguments;
  std::vector<std::string> environment;  // "NAME=value". The child gets nothing else.
  Path folder;
  int output = -1;                 // Becomes standard output and error. Standard input is empty.
  int channel = -1;                // If given, becomes descriptor 3. No other descriptor is inherited.
  std::optional<SystemUser> user;  // Runs as this one, in no other group, and can gain no privilege. Needs root.
};

struct ProcessMemory {
  std::int64_t resident_bytes = 0;
  // Without the files that it has mapped, whose pages the kernel can take back at any time.
  std::int64_t private_bytes = 0;
};

// A child in a session of its own. It is killed, with its descendants, on destruction, and by the kernel when the
// thread that started it ends.
class ChildProcess {
 public:
  explicit ChildProcess(const Command& command);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  int pid() const { return pid_; }
  ProcessMemory memory() const;
  // What its descendants add to its private bytes. This walks /proc, and their page tables. It misses an orphan.
  std::int64_t descendants_bytes() const;
  bool has_ended() const;
  // Does not wait for the end.
  void kill() const;
  // Kills the child if it still runs, and says how it ended: "exit code 3", "signal 11 (Segmentation fault)".
  std::string stop();

 private:
  int pid_;
  std::optional<std::string> ending_;
};

// Starts a child that outlives this process, and returns its pid.
int start_detached(const Command& command);

Path own_executable();

// A socket to a child process: our end, and the child's.
std::pair<Descriptor, Descriptor> connected_pair();

// The message with its length before it.
std::string framed(std::string_view message);
// Takes the first message off `received`, once it is whole. Throws `too_large` as soon as its length says so.
std::optional<std::string_view> take_message(std::string_view& received);

}  // namespace tablecast
