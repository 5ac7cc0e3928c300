// What must change in a location for it to hold the dataset's schemas.
//
// A table or column counts as the dataset's if the state table says so and it really exists. So a migration that was
// cut short, where DDL is not transactional, is simply planned again.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "dataset/location/link.h"

namespace tablecast::dataset {

struct TablePlan {
  std::size_t slot = 0;
  bool exists = false;
  std::vector<std::string> dropped;  // Columns that hold only nulls.
  std::vector<std::size_t> added;    // Fields.
  std::vector<std::size_t> nullability_changed;
  OutboxLayout layout;
  bool is_recorded = false;  // The state table already gives the dataset this table, with this layout.
};

struct MigrationPlan {
  std::vector<TablePlan> tables;
  std::vector<std::string> dropped;  // Tables that are empty, or gone already.
};

// Only reads. Refuses by name whatever would lose data or take another's table.
MigrationPlan plan_migration(Link& link);

}  // namespace tablecast::dataset
