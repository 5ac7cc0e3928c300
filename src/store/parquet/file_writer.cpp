#include "store/parquet/file_writer.h"

#include <arrow/array/array_base.h>
#include <arrow/buffer.h>
#include <arrow/io/buffered.h>
#include <arrow/io/file.h>
#include <arrow/io/memory.h>
#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>
#include <parquet/arrow/writer.h>

#include "base/error.h"
#include "base/limits.h"
#include "store/parquet/arrow_status.h"
#include "store/parquet/column_types.h"

namespace tablecast::store {
namespace {

constexpr std::int64_t rows_per_group = 1 << 18;
constexpr std::int64_t rows_per_packed_group = 1 << 13;
constexpr std::int64_t bytes_per_group = 64 * limits::mebibyte;
constexpr std::int64_t buffer_bytes = 16 << 10;  // Each page header would otherwise be a write of its own.
// A column gives up its dictionary at this size. At Parquet's own 1 MiB, hashing values that never repeat takes longer
// than all the rest of the writing.
constexpr std::int64_t dictionary_bytes = limits::mebibyte / 16;

// Files from elsewhere may hold text that is not UTF-8, or decimals past their precision, which Polars would not
// survive.
void check_content(const arrow::RecordBatch& batch, std::int64_t rows_before) {
  for (int i = 0; i < batch.num_columns(); ++i) {
    const auto column = batch.column(i);
    const auto status = column->ValidateFull();
    if (status.ok()) continue;
    std::int64_t row = 0;
    while (row + 1 < column->length() && column->Slice(row, 1)->ValidateFull().ok()) ++row;
    fail(Code::invalid, "Column '{}', row {}: {}", batch.column_name(i), rows_before + row + 1, status.message());
  }
}

}  // namespace

struct FileWriter::State {
  Path path;
  Schema schema;
  Use use;
  std::shared_ptr<arrow::io::OutputStream> file;
  std::unique_ptr<parquet::arrow::FileWriter> parquet;  // From the first rows on.
  std::int64_t rows = 0;
  std::int64_t bytes_in_group = 0;

  void start(bool has_huge_rows) {
    parquet::WriterProperties::Builder properties;
    properties.max_row_group_length(use == Use::pack ? rows_per_packed_group : rows_per_group)
        ->dictionary_pagesize_limit(dictionary_bytes)
        ->enable_store_decimal_as_integer();
    const bool is_for_table = use == Use::table || use == Use::inlining;
    if (is_for_table) properties.compression(arrow::Compression::SNAPPY);
    if (use == Use::pack) properties.compression(arrow::Compression::ZSTD);
    // Each keeps its own copies of a huge value, and would be of no use for it.
    if (use == Use::pack || has_huge_rows) properties.disable_statistics();
    if (!is_for_table || has_huge_rows) properties.disable_dictionary();
    // Parquet alone cannot say a time zone or a duration.
    const auto arrow_properties = parquet::ArrowWriterProperties::Builder().store_schema()->build();
    parquet = unwrap(parquet::arrow::FileWriter::Open(*arrow_schema(schema), arrow::default_memory_pool(), file,
                                                      properties.build(), arrow_properties));
  }
};

FileWriter::FileWriter(const Path& path, Schema schema, Use use)
    : state_(std::make_unique<State>(path, std::move(schema), use)) {
  check_column_names(state_->schema);
  if (use == Use::inlining) {
    state_->file = unwrap(arrow::io::BufferOutputStream::Create());
    return;
  }
  state_->file = unwrap(arrow::io::BufferedOutputStream::Create(
      buffer_bytes, arrow::default_memory_pool(), unwrap(arrow::io::FileOutputStream::Open(path.string()))));
}

FileWriter::~FileWriter() = default;

void FileWriter::write(const arrow::RecordBatch& batch) {
  if (batch.num_rows() == 0 || state_->schema.empty()) return;
  const auto canonical = conform(batch, state_->schema, state_->rows);
  if (state_->use != Use::cache) check_content(*canonical, state_->rows);
  const auto bytes = unwrap(arrow::util::ReferencedBufferSize(*canonical));
  if (!state_->parquet) state_->start(std::cmp_greater(bytes / canonical->num_rows(), limits::mebibyte));
  if (state_->bytes_in_group >= bytes_per_group) {
    check(state_->parquet->NewBufferedRowGroup());
    state_->bytes_in_group = 0;
  }
  check(state_->parquet->WriteRecordBatch(*canonical));
  state_->rows += canonical->num_rows();
  state_->bytes_in_group += bytes;
}

DataFile FileWriter::finish() {
  if (!state_->parquet) state_->start(false);
  check(state_->parquet->Close());
  DataFile file{.uri = to_file_uri(state_->path), .rows = state_->rows};
  if (state_->use == Use::inlining) {
    const auto bytes = unwrap(static_cast<arrow::io::BufferOutputStream&>(*state_->file).Finish());
    file.content = std::make_shared<const std::string>(bytes->ToString());
    file.bytes = bytes->size();
  }
  check(state_->file->Close());
  return file;
}

}  // namespace tablecast::store
