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
  enum class Use {
    table,
    pack,      // Small on disk, and quick to read a few rows of.
    cache,     // Quick to write. Its rows come from the store, so they are not checked again.
    inlining,  // As a table's, but kept as DataFile::content. Nothing is written at the path.
  };

  FileWriter(const Path& path, Schema schema, Use use = Use::table);
  ~FileWriter();

  // Conforms `batch` to the schema first.
  void write(const arrow::RecordBatch& batch);
  DataFile finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tablecast::store
