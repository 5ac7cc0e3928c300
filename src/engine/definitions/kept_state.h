// Keeps an edit from silently losing or repeating rows. An incremental function remembers how far it has got, and the
// rows before that point are only in the outputs that it has now. So it must not get a new output in place of an old
// one while it keeps that memory, or a new name that loses it.
#pragma once

#include <string>
#include <vector>

#include "engine/scheduling/topology.h"

namespace tablecast::engine {

// Throws `conflict`, with the ways on, if `next` would write a table in place of one that has the earlier rows.
// Returns a warning for each other place that will lack them.
std::vector<std::string> check_kept_state(catalog::Catalog& catalog, const Topology& topology, const Function& function,
                                          const Definition& next);

struct NewFunction {
  QualifiedName name;
  Definition definition;
  std::optional<Connection> connection;  // Its collection's, if the edit gives one.
};

// Throws `conflict`, with the ways on, if `added` is `missing` under another name, and would repeat or lose its rows.
// Unless the edit `prunes`, both would go on running.
void refuse_if_renamed(catalog::Catalog& catalog, const Topology& topology, const Function& missing,
                       const NewFunction& added, bool prunes);

}  // namespace tablecast::engine
