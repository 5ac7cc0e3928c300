// Reads the rows of a scan: the list of Parquet files, with their schema, that holds a table's data.
#pragma once

#include <cstdint>
#include <memory>

#include "base/files.h"
#include "model/scan.h"
#include "store/parquet/file_reader.h"

namespace tablecast::store {

// Streams a scan's rows in order, in the canonical types of its schema, a few megabytes at a time.
// The schema may be cut down to some of the files' columns, in any order, and then only those are read.
class ScanReader {
 public:
  // Starts `offset` rows in, without reading the row groups before that where it can.
  explicit ScanReader(Scan scan, std::int64_t offset = 0, Extent extent = Extent::all);
  ~ScanReader();

  // Never empty. Null at the end.
  Batch next();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// The scan of any local Parquet file, from its footer. Throws `invalid` if it is damaged or has a refused type.
Scan scan_of_file(const Path& path);
Scan scan_of_file(DataFile file);

}  // namespace tablecast::store
