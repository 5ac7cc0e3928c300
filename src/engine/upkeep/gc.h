// Frees the disk space of versions past their retention, of deleted tables, and of attempts that never committed.
//
// One transaction expires versions. The long search for files that no version needs then runs on a read-only
// connection, while runs go on. A second transaction checks what that found, and marks the files dead; only then are
// they deleted. So a crash leaves at worst some files for the next time.
#pragma once

#include <cstdint>

#include "engine/plan_control.h"

namespace tablecast::engine {

struct Reclaimed {
  std::int64_t versions = 0;
  std::int64_t files = 0;
  std::int64_t bytes = 0;
  std::int64_t environments = 0;
};

Reclaimed collect_garbage(DataFolder& folder, const TopologySource& topologies, PlanControl& plans,
                          run::Runner& runner);

// The first transaction. Whatever the retention, it keeps each table's newest version, and all that a
// registered function would read in an unfinished plan or in the next one. Returns how many versions it expired.
std::int64_t expire_unneeded_versions(catalog::Catalog& catalog, const Scheduler& scheduler, Timestamp now);

}  // namespace tablecast::engine
