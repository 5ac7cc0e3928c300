// Decides which versions and runs are past their retention.
#pragma once

#include "engine/scheduling/scheduler.h"

namespace tablecast::engine {

// The tables that may have versions to expire. This needs no lock.
std::set<TableKey> tables_past_retention(catalog::Catalog& catalog, const Topology& topology, Timestamp now);

// Some of the oldest versions of `tables` that are past their retention. Whatever that is, it keeps each table's newest
// version, and all that a registered function would read in an unfinished plan or in the next one. A table with no more
// to come is taken out of `tables`.
std::vector<VersionKey> unneeded_versions(catalog::Catalog& catalog, const Scheduler& scheduler,
                                          std::set<TableKey>& tables, Timestamp now);

// Some of the function's oldest runs that are past the retention of all its tables, or else of its collection.
std::vector<RunKey> runs_past_retention(catalog::Catalog& catalog, const Topology& topology, const Function& function,
                                        Timestamp now);

}  // namespace tablecast::engine
