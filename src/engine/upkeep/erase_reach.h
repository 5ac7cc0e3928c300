// What an erase reaches, and the places that it is known to pass by.
#pragma once

#include <set>
#include <vector>

#include "engine/upkeep/erase.h"

namespace tablecast::engine {

using TableKeys = std::set<TableKey>;

struct EraseReach {
  TableKeys erased;
  TableKeys relatives;                // The same tables in a clone's original, and in its other clones.
  std::set<FunctionKey> past_users;   // They have made or read a version, whatever their code says now.
  std::set<FunctionKey> own_mirrors;  // Streams that write an erased table from a mirror that is not that table.

  bool touches(const Topology& topology, FunctionKey function) const;
};

bool any_in(const std::vector<TableKey>& some, const TableKeys& tables);

// The tables that get some of this one's rows from its checks.
std::vector<TableKey> copies_of(const Topology& topology, const Table& table);

std::vector<Unreached> list_unreached(catalog::Catalog& catalog, const Topology& topology, const EraseReach& reach);

}  // namespace tablecast::engine
