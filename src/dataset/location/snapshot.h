#pragma once

#include <cstddef>
#include <memory>

#include "base/files.h"
#include "dataset/location/object_table.h"
#include "model/scan.h"

namespace tablecast::dataset {

class Link;

// All of a location's tables as of one moment. It neither waits for a writer nor delays one. Used from one thread.
class Snapshot {
 public:
  explicit Snapshot(std::unique_ptr<Link> link);
  ~Snapshot();

  // Every object, in no particular order, as a file in `folder`, with the columns of ObjectSchema::columns().
  Scan scan(std::size_t slot, const ScratchFolder& folder);

 private:
  std::unique_ptr<Link> link_;
};

// Snapshot::scan, in whatever transaction `link` has open.
Scan scan_table(Link& link, std::size_t slot, const ScratchFolder& folder);

}  // namespace tablecast::dataset
