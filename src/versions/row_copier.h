// Copies stretches of rows from files to a new one, in any order.
#pragma once

#include "diff/workspace.h"
#include "store/parquet/file_writer.h"

namespace tablecast::versions {

struct RowRange {
  std::int64_t first = 0;
  std::int64_t count = 0;
};

// Some of a file's rows, decoded.
class DecodedRows {
 public:
  // `wanted` is in order of `first`. What passes `memory_left` is mapped from a scratch file instead.
  DecodedRows(const Scan& file, std::span<const RowRange> wanted, std::int64_t& memory_left,
              const diff::Workspace& workspace);
  DecodedRows(DecodedRows&&) noexcept;
  ~DecodedRows();

  std::vector<store::Batch> batches() const;

 private:
  friend class RowCopier;
  struct Chunk;
  std::vector<Chunk> chunks_;
};

class RowCopier {
 public:
  RowCopier(const Path& path, const Schema& schema, store::FileWriter::Use use);
  ~RowCopier();

  void copy(const DecodedRows& from, RowRange range);
  DataFile finish();

 private:
  void flush();

  struct Buffer;
  store::FileWriter writer_;
  std::unique_ptr<Buffer> buffer_;
};

}  // namespace tablecast::versions
