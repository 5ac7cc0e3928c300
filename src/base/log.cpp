#include "base/log.h"

#include <atomic>
#include <cstdio>
#include <cstdlib>

#include <fcntl.h>
#include <nlohmann/json.hpp>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/enum_names.h"
#include "base/json.h"
#include "base/log_records.h"
#include "base/mutex.h"
#include "base/text.h"

namespace tablecast {
namespace {

constexpr EnumNames<LogLevel, 4> levels{"log level", {"debug", "info", "error", "critical"}};

// Standard error is the whole process's, so its state is too.
struct Output {
  std::atomic<LogLevel> level = LogLevel::info;
  std::atomic<bool> as_json = false;
  Mutex mutex;
  Path file GUARDED_BY(mutex);
  std::int64_t file_bytes GUARDED_BY(mutex) = 0;
};

Output& output() {
  static Output one;
  return one;
}

void rotate_if_full(const Output& out) REQUIRES(out.mutex) {
  struct stat open{};
  struct stat named{};
  if (out.file.empty() || ::fstat(STDERR_FILENO, &open) != 0 || open.st_size < out.file_bytes) return;
  if (::stat(out.file.c_str(), &named) != 0 || named.st_dev != open.st_dev || named.st_ino != open.st_ino) return;
  if (::rename(out.file.c_str(), Path(out.file).concat(".1").c_str()) != 0) return;
  const Descriptor next(::open(out.file.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  if (!next) return;
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) ::dup2(next.get(), stream);
}

}  // namespace

void configure_log(const LogSettings& settings, const Path& file) {
  Output& out = output();
  const Lock lock(out.mutex);
  out.level = settings.level;
  out.as_json = settings.as_json;
  out.file = file;
  out.file_bytes = settings.file_bytes;
}

bool is_logged(LogLevel level) { return level >= output().level.load(); }

void log_record(LogLevel level, std::string_view message,
                std::initializer_list<std::pair<std::string_view, std::string_view>> fields) {
  if (!is_logged(level)) return;
  Output& out = output();
  std::string line;
  if (out.as_json) {
    Json record{{"time", format_timestamp(now())}, {"level", levels.name(level)}, {"message", message}};
    for (const auto& [name, value] : fields) record[std::string(name)] = value;
    line = to_text(record);
  } else {
    // Indented, so that a line within a message cannot pass for a record.
    line = formatted("{} {} {}", format_timestamp(now()), levels.name(level), replace_all(message, "\n", "\n  "));
    for (const auto& [name, value] : fields) line += formatted(" {}={}", name, to_text(value));
  }
  line += '\n';
  const Lock lock(out.mutex);
  rotate_if_full(out);
  std::fwrite(line.data(), 1, line.size(), stderr);
}

void log_info(std::string_view message) { log_record(LogLevel::info, message, {}); }
void log_error(std::string_view message) { log_record(LogLevel::error, message, {}); }

void halt(std::string_view reason) {
  log_record(LogLevel::critical, reason, {});
  std::_Exit(EXIT_FAILURE);
}

}  // namespace tablecast
