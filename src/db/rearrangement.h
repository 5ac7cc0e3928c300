// Applies merges that no plain order of statements can: rows that swap a unique value, foreign keys in a cycle, a
// referenced value that passes to another row, an identity that changes.
//
// Rows that are in the way are *lifted*: copied to a temporary table, deleted, changed there, and put back with all
// their columns. Where foreign keys can be suspended, they are, and are then carried out and checked here. Elsewhere a
// lifted row takes the rows that refer to it along, and one statement does the rest, so that keys are checked at its
// end.
#pragma once

#include "db/table_group.h"

namespace tablecast::db {

// What is done first about the rows that change in a unique constraint, from the least that may do to what always does.
enum class Clashes {
  left,
  parked,  // They get nulls or spare values there, which a constraint may refuse.
  lifted,
};

// Call it under a savepoint, once the group has the departures of every key to its tables.
void rearrange(TableGroup& group, Clashes clashes);

}  // namespace tablecast::db
