#include "base/log.h"

#include <cstdlib>

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

namespace tablecast {
namespace {

void write(spdlog::level::level_enum level, std::string_view message) {
  static spdlog::logger logger("tablecastd", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  logger.log(level, spdlog::string_view_t(message));
}

}  // namespace

void log_info(std::string_view message) { write(spdlog::level::info, message); }
void log_error(std::string_view message) { write(spdlog::level::err, message); }

void halt(std::string_view reason) {
  write(spdlog::level::critical, reason);
  std::_Exit(EXIT_FAILURE);
}

}  // namespace tablecast
