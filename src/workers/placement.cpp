#include "workers/placement.h"

#include "base/error.h"
#include "base/limits.h"

namespace tablecast::workers {
namespace {

constexpr double fewest_cpus = 0.01;                     // LIMIT
constexpr double most_cpus = 4096;                       // LIMIT
constexpr double least_memory = 256 * limits::mebibyte;  // LIMIT
constexpr double most_memory = std::int64_t{1} << 50;    // LIMIT

void parse_resources(const JsonObject& resources, Placement& placement) {
  resources.allow_only({"cpus", "memory"});
  placement.cpus = resources.optional_number("cpus");
  if (placement.cpus && (*placement.cpus < fewest_cpus || *placement.cpus > most_cpus)) {
    fail(Code::invalid, "'cpus' must be from {} to {}", fewest_cpus, most_cpus);
  }
  const auto memory = resources.optional_number("memory");
  if (!memory) return;
  if (*memory < least_memory || *memory > most_memory) {
    fail(Code::invalid, "'memory' is in bytes, and must be from 256 MiB to 1 PiB. For 4 GiB, write 4 * 2**30");
  }
  placement.memory_bytes = static_cast<std::int64_t>(*memory);
}

}  // namespace

Placement parse_placement(const JsonObject& definition) {
  Placement placement;
  if (const auto resources = definition.optional_object("resources")) {
    at_place("resources", [&] { parse_resources(*resources, placement); });
  }
  const auto engine = definition.optional_text("engine").value_or("polars");
  if (engine != "polars" && engine != "ray") {
    fail(Code::invalid, R"(engine must be "polars" or "ray", not "{}")", engine);
  }
  placement.uses_ray_data = engine == "ray";
  return placement;
}

}  // namespace tablecast::workers
