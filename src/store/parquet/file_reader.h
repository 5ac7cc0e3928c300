// Reads one Parquet file, local or in a bucket, a batch of rows at a time.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "base/files.h"
#include "model/scan.h"
#include "store/parquet/batch.h"

namespace tablecast::store {

// What a reader expects to take of a file's rows. A remote file is not downloaded for a page of them.
enum class Extent { all, page };

// One Parquet file. Its errors name it.
class FileReader {
 public:
  explicit FileReader(const Path& path) : FileReader(path, path.filename().string()) {}
  FileReader(const Path& path, std::string name);
  explicit FileReader(const DataFile& file, Extent extent = Extent::all);
  ~FileReader();

  Schema schema() const;
  std::int64_t rows() const;

  // Before the first next(): passes over whole row groups that hold at most `rows`, and returns how many they held.
  std::int64_t skip_row_groups(std::int64_t rows);
  // Before the first next(): reads only these columns, in the file's order.
  void select(const Schema& columns);
  // In the file's own Arrow types. Null at the end.
  Batch next();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tablecast::store
