// Finds a version's rows by the values of some columns, in time that follows the rows found and not the table.
//
// Files never change, so all that this keeps about one is a cache: an index by some columns, and a plain copy of each
// column that rows are taken from. Each is built on first use. Those of large files lie beside the store and are mapped
// into memory (see hash_files.h); the others are only in memory. Any may be deleted at any time.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "diff/workspace.h"
#include "model/scan.h"
#include "store/parquet/row_hash.h"

namespace tablecast::diff {

// The rows of a version's files that its later layers have deleted. Files are numbered as in Scan::files().
class DeletedRows {
 public:
  // For each file before it, the rows that one layer deletes, in order.
  using OfLayer = std::vector<std::vector<std::int64_t>>;

  void add(std::shared_ptr<const OfLayer> layer) { layers_.push_back(std::move(layer)); }
  bool contains(std::size_t file, std::int64_t row) const;
  std::vector<std::int64_t> of_file(std::size_t file) const;  // In order.

 private:
  std::vector<std::shared_ptr<const OfLayer>> layers_;
};

// For each file of a version, some of its rows, in order.
using RowPlaces = std::vector<std::vector<std::int64_t>>;

std::int64_t count_of(const RowPlaces& places);

// Thread-safe.
class RowFinder {
 public:
  RowFinder();
  ~RowFinder();

  DeletedRows deleted_rows(const Scan& scan, const Workspace& workspace);

  // The rows of `scan` whose `columns` have one of these hashes. Null is a value like any other.
  RowPlaces find(const Scan& scan, const std::vector<std::string>& columns, std::span<const Hash> keys,
                 Equality equality, const Workspace& workspace);
  // Those rows, in the version's order, with only `columns`.
  std::vector<store::Batch> take(const Scan& scan, const RowPlaces& places, const Schema& columns,
                                 const Workspace& workspace);
  // The same, a batch at a time.
  void take(const Scan& scan, const RowPlaces& places, const Schema& columns, const Workspace& workspace,
            const std::function<void(const store::Batch&)>& give);
  // All the rows of a frame with no deletions. Small files, such as recent changes, are decoded only once.
  std::vector<store::Batch> read(const Scan& scan, const Schema& columns, const Workspace& workspace);
  // Whether `scan` has each of these rows, as often as they are given.
  bool has_rows(const Scan& scan, const std::vector<store::Batch>& rows, const Workspace& workspace);

 private:
  // For each of `keys`, the first row of `files` that has it in `columns` and is not deleted or taken yet.
  RowPlaces first_rows(const std::vector<DataFile>& files, const DeletedRows& deleted, const Schema& columns,
                       std::vector<Hash> keys, const Workspace& workspace);
  class Cache;
  std::unique_ptr<Cache> cache_;
};

}  // namespace tablecast::diff
