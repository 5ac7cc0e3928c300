// The settings of the server's log (base/log.h), and records in it that carry named fields.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <utility>

#include "base/files.h"

namespace tablecast {

enum class LogLevel { debug, info, error, critical };

struct LogSettings {
  LogLevel level = LogLevel::info;
  bool as_json = false;
  std::int64_t file_bytes = std::int64_t{32} << 20;
};

// While standard error is `file`, a full one is renamed to end in ".1", replacing the last, and a new one is begun.
void configure_log(const LogSettings& settings, const Path& file);

bool is_logged(LogLevel level);
void log_record(LogLevel level, std::string_view message,
                std::initializer_list<std::pair<std::string_view, std::string_view>> fields);

}  // namespace tablecast
