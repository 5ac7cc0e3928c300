#include "versions/row_copier.h"

#include <arrow/array/builder_base.h>
#include <arrow/io/file.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>
#include <arrow/table_builder.h>
#include <arrow/util/byte_size.h>

#include "store/parquet/arrow_status.h"
#include "store/parquet/column_types.h"
#include "store/parquet/scan_reader.h"

namespace tablecast::versions {
namespace {

using store::check;
using store::unwrap;

store::Batch mapped_copy(const arrow::RecordBatch& batch, const ScratchFolder& scratch) {
  const Path path = scratch.new_file(".arrow");
  const auto out = unwrap(arrow::io::FileOutputStream::Open(path));
  check(unwrap(arrow::ipc::MakeStreamWriter(out, batch.schema()))->WriteRecordBatch(batch));
  check(out->Close());
  const auto mapped = unwrap(arrow::io::MemoryMappedFile::Open(path, arrow::io::FileMode::READ));
  auto copy = unwrap(unwrap(arrow::ipc::RecordBatchStreamReader::Open(mapped))->Next());
  check(mapped->Close());  // The mapping lasts as long as the batch.
  std::filesystem::remove(path);
  return copy;
}

}  // namespace

struct DecodedRows::Chunk {
  std::int64_t first = 0;
  store::Batch batch;
  std::int64_t bytes_per_row = 0;
  std::vector<arrow::ArraySpan> columns;

  std::int64_t end() const { return first + batch->num_rows(); }
};

DecodedRows::DecodedRows(const Scan& file, std::span<const RowRange> wanted, std::int64_t& memory_left,
                         const diff::Workspace& workspace) {
  // A new reader passes over row groups, but starts its first one afresh.
  constexpr std::int64_t long_jump = 1 << 18;
  std::optional<store::ScanReader> reader;
  std::int64_t next = 0;
  for (const auto& [first, count] : wanted) {
    if (!reader || first - next > long_jump) reader.emplace(file, next = first);
    while (next < first + count) {
      workspace.check_not_stopped();
      auto batch = reader->next();
      if (!batch) fail(Code::invalid, "A file has fewer rows than the catalog says");
      const auto start = std::exchange(next, next + batch->num_rows());
      if (next <= first) continue;
      const auto bytes = arrow::util::TotalBufferSize(*batch);
      memory_left -= bytes;
      if (memory_left < 0) batch = mapped_copy(*batch, workspace.scratch);
      Chunk& chunk = chunks_.emplace_back(start, batch, bytes / batch->num_rows());
      for (const auto& column : batch->column_data()) chunk.columns.emplace_back(*column);
    }
  }
}

DecodedRows::DecodedRows(DecodedRows&&) noexcept = default;
DecodedRows::~DecodedRows() = default;

std::vector<store::Batch> DecodedRows::batches() const {
  return {std::from_range, chunks_ | std::views::transform(&Chunk::batch)};
}

struct RowCopier::Buffer {
  std::unique_ptr<arrow::RecordBatchBuilder> builder;
  std::int64_t bytes = 0;
};

RowCopier::RowCopier(const Path& path, const Schema& schema, store::FileWriter::Use use)
    : writer_(path, schema, use),
      buffer_(std::make_unique<Buffer>(
          unwrap(arrow::RecordBatchBuilder::Make(store::arrow_schema(schema), arrow::default_memory_pool(), 256)))) {}

RowCopier::~RowCopier() = default;

void RowCopier::copy(const DecodedRows& from, RowRange range) {
  constexpr std::int64_t buffer_bytes = limits::mebibyte;
  auto chunk = std::ranges::upper_bound(from.chunks_, range.first, {}, &DecodedRows::Chunk::end);
  for (auto [first, left] = range; left > 0; ++chunk) {
    if (chunk == from.chunks_.end() || chunk->first > first) fail(Code::internal, "A row to copy was not decoded");
    const auto count = std::min(left, chunk->end() - first);
    for (int column = 0; const auto& values : chunk->columns) {
      check(buffer_->builder->GetField(column++)->AppendArraySlice(values, first - chunk->first, count));
    }
    buffer_->bytes += count * (chunk->bytes_per_row + 1);
    if (buffer_->bytes >= buffer_bytes) flush();
    first += count;
    left -= count;
  }
}

void RowCopier::flush() {
  writer_.write(*unwrap(buffer_->builder->Flush()));
  buffer_->bytes = 0;
}

DataFile RowCopier::finish() {
  flush();
  return writer_.finish();
}

}  // namespace tablecast::versions
