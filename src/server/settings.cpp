#include "server/settings.h"

#include <algorithm>
#include <thread>

#include <unistd.h>
#include <yaml-cpp/yaml.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"

namespace tablecast::server {
namespace {

Settings defaults() {
  const Path installed = own_executable().parent_path().parent_path() / "lib" / "tablecast";
  const int cores = static_cast<int>(std::thread::hardware_concurrency());
  const std::int64_t memory = ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE);
  return {.workers = {.python = installed / "python3",
                      .package_folder = installed / "python",
                      .memory_bytes = memory / 2,
                      .warm = std::clamp(cores, 2, 4),
                      .most = std::max(16, cores)},
          .sql = {.memory_bytes = memory / 4, .spill_bytes = std::int64_t{64} << 30, .seconds = 600}};
}

int number(const std::string& name, const YAML::Node& value, int least, int most) {
  const auto parsed = parse_integer(value.Scalar());
  if (!parsed || *parsed < least || *parsed > most) {
    fail(Code::invalid, "'{}' must be a whole number from {} to {}", name, least, most);
  }
  return static_cast<int>(*parsed);
}

void set(Settings& settings, const std::string& name, const YAML::Node& value) {
  constexpr int most_workers = 1024;
  if (name == "port") {
    settings.port = number(name, value, 0, 65535);
  } else if (name == "python") {
    settings.workers.python = value.Scalar();
    if (!settings.workers.python.is_absolute()) fail(Code::invalid, "'python' must be an absolute path");
  } else if (name == "max_runs") {
    settings.workers.most = number(name, value, 1, most_workers);
  } else if (name == "warm_workers") {
    settings.workers.warm = number(name, value, 1, most_workers);
  } else if (name == "worker_memory_mb") {
    settings.workers.memory_bytes = number(name, value, 256, 1 << 30) * static_cast<std::int64_t>(limits::mebibyte);
  } else if (name == "sql_memory_mb") {
    settings.sql.memory_bytes = number(name, value, 64, 1 << 30) * static_cast<std::int64_t>(limits::mebibyte);
  } else if (name == "sql_spill_mb") {
    settings.sql.spill_bytes = number(name, value, 0, 1 << 30) * static_cast<std::int64_t>(limits::mebibyte);
  } else if (name == "sql_timeout_seconds") {
    settings.sql.seconds = number(name, value, 1, 366 * 86'400);
  } else {
    fail(Code::invalid, "'{}' is not a setting{}", name,
         suggestion(name, {"port", "python", "max_runs", "warm_workers", "worker_memory_mb", "sql_memory_mb",
                           "sql_spill_mb", "sql_timeout_seconds"}));
  }
}

}  // namespace

Settings read_settings(const Home& home) {
  Settings settings = defaults();
  if (!std::filesystem::exists(home.settings())) return settings;
  const auto place = [&](const YAML::Mark& mark) {
    return formatted("{}:{}", home.settings().string(), mark.line + 1);
  };
  try {
    const YAML::Node file = YAML::Load(read_file(home.settings()));
    if (!file.IsNull() && !file.IsMap()) fail(Code::invalid, "{}: Expected lines of 'name: value'", place(file.Mark()));
    for (const auto& entry : file) {
      at_place(place(entry.first.Mark()), [&] { set(settings, entry.first.Scalar(), entry.second); });
    }
  } catch (const YAML::Exception& error) {
    fail(Code::invalid, "{}: {}", place(error.mark), error.msg);
  }
  settings.workers.warm = std::min(settings.workers.warm, settings.workers.most);
  return settings;
}

}  // namespace tablecast::server
