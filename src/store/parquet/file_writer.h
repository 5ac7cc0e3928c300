// Writes batches of rows as one Parquet file.
#pragma once

#include <memory>

#include "base/files.h"
#include "model/scan.h"
#include "store/parquet/batch.h"

namespace tablecast::store {

// Streams batches into one Parquet file, holding at most one row group in memory. It does not sync the file.
// Use one writer from one thread; to write a frame in parallel, write several files.
class FileWriter {
 public:
  FileWriter(const Path& path, Schema schema);
  ~FileWriter();

  // Conforms `batch` to the schema first.
  void write(const arrow::RecordBatch& batch);
  DataFile finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tablecast::store
