#include "cli/files/pending_file.h"

#include <atomic>
#include <csignal>

#include <fcntl.h>
#include <unistd.h>

#include "base/error.h"
#include "base/ids.h"

namespace tablecast::cli {
namespace {

std::atomic<const char*> unfinished_path = nullptr;

extern "C" void remove_and_end(int signal) {
  if (const char* path = unfinished_path) ::unlink(path);
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

PendingFile::PendingFile(const Path& target)
    : move_{target.parent_path() / ("." + random_id() + ".part"), target},
      file_(::open(move_.from.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) {
  if (!file_) fail_with_errno("Cannot write " + target.string());
  unfinished_path = move_.from.c_str();
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    if (std::signal(signal, remove_and_end) == SIG_IGN) std::signal(signal, SIG_IGN);  // As under nohup.
  }
}

PendingFile::~PendingFile() {
  ::unlink(move_.from.c_str());
  unfinished_path = nullptr;
}

}  // namespace tablecast::cli
