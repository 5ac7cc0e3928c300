// One try at a bulk transaction: load its files, change the tables, write its exports and commit. Whether to try again
// is decided in transactions.cpp.
#pragma once

#include <functional>
#include <stop_token>
#include <vector>

#include "dataset/bulk/data_location.h"
#include "dataset/bulk/record.h"
#include "dataset/location/location.h"

namespace tablecast::dataset::bulk {

struct Workplace {
  Location& location;
  const std::vector<DataLocation>& data_locations;
  const Home& home;
  std::stop_token stop;
};

// Stages the files, takes the writer, applies each action and commits. `save` is called last before the commit, and is
// itself the commit of a transaction that only exports. If this throws before that call it leaves nothing behind.
void attempt(const Workplace& workplace, const Record& record, const std::function<void(const Outcome&)>& save);

// Whether the attempt that saved the record's outcome committed. If it did not, it never will.
bool has_committed(const Workplace& workplace, const Record& record);

// The exported files of an outcome. Both can be repeated, and discarding does its best and does not throw.
void publish_exports(const Workplace& workplace, const Record& record, const Outcome& outcome);
void discard_exports(const Workplace& workplace, const Record& record, const Outcome& outcome);

}  // namespace tablecast::dataset::bulk
