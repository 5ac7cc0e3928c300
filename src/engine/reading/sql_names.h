// SQL ignores the case of names, and Tablecast does not. A name means the table spelled exactly so, or else the only
// one that differs from it in case.
#pragma once

#include <string_view>
#include <vector>

#include "engine/scheduling/topology.h"
#include "workers/protocol.h"

namespace tablecast::engine {

std::vector<QualifiedName> table_names(const Topology& topology, ProjectKey project);

// Gives `written` back if nothing matches. With no collection, it is looked for in all of them.
// Throws `invalid` if several match.
QualifiedName match_table(const QualifiedName& written, const std::vector<QualifiedName>& tables);

// Refuses two tables that one query could not tell apart.
void check_distinct_in_sql(const std::vector<QualifiedName>& tables);

// If `function` is SQL, spells its inputs as `tables` or its own output do, and lists each once.
void match_sql_inputs(workers::Declaration& function, std::string_view collection, std::vector<QualifiedName> tables);

}  // namespace tablecast::engine
