#pragma once

#include <string>
#include <vector>

#include "model/scan.h"

namespace tablecast::sql {

// The rows behind one table name of a query: those of `parts`, end to end. A part's columns are matched with `schema`
// by name, and one that it lacks is null. A value that would change in the cast fails the query.
struct SqlInput {
  std::string name;  // For error messages.
  Schema schema;
  std::vector<Scan> parts;
};

}  // namespace tablecast::sql
