#include "store/parquet/file_reader.h"

#include <algorithm>

#include <arrow/record_batch.h>
#include <parquet/arrow/reader.h>
#include <parquet/metadata.h>
#include <parquet/schema.h>
#include <parquet/size_statistics.h>

#include "base/encoding.h"
#include "base/error.h"
#include "base/limits.h"
#include "store/parquet/arrow_status.h"
#include "store/parquet/column_types.h"
#include "store/parquet/int96.h"
#include "store/parquet/remote_file.h"
#include "store/parquet/remote_input.h"

namespace tablecast::store {
namespace {

std::int64_t rows_per_batch(const parquet::RowGroupMetaData& group) {
  constexpr std::int64_t bytes_per_batch = 4 * limits::mebibyte;
  std::int64_t bytes = 0;
  for (int i = 0; i < group.num_columns(); ++i) {
    // A dictionary makes long repeated values look small; the size statistics, where present, do not.
    const auto column = group.ColumnChunk(i);
    const auto sizes = column->size_statistics();
    const auto decoded = sizes ? sizes->unencoded_byte_array_data_bytes.value_or(0) : 0;
    bytes += std::max({decoded, column->total_uncompressed_size(), column->num_values() * 8});
  }
  const auto bytes_per_row = bytes / std::max<std::int64_t>(group.num_rows(), 1) + 1;
  return std::clamp<std::int64_t>(bytes_per_batch / bytes_per_row, 1, 1 << 16);
}

}  // namespace

struct FileReader::State {
  std::string name;
  Extent extent = Extent::all;
  std::shared_ptr<RemoteInput> ranges;  // While it reads in ranges.
  LocalFile local;
  std::unique_ptr<parquet::arrow::FileReader> file;
  std::shared_ptr<parquet::FileMetaData> footer;
  std::unique_ptr<arrow::RecordBatchReader> group;
  int next_group = 0;
  std::optional<std::vector<int>> leaves;

  template <typename Work>
  decltype(auto) naming_errors(const Work& work) const {
    try {
      return at_place(name, work);
    } catch (const std::exception&) {
      if (ranges) ranges->rethrow();
      throw;
    }
  }

  bool take_better_copy(bool is_read_whole) {
    auto copy = ranges->remote().better_copy(is_read_whole);
    if (!copy) return false;
    local = std::move(*copy);
    ranges.reset();
    return true;
  }

  void open() {
    parquet::ReaderProperties properties;
    // Unbuffered, a row group costs one request for each column.
    if (!ranges) properties.enable_buffered_stream();
    properties.set_buffer_size(limits::mebibyte / 4);
    properties.set_page_checksum_verification(true);
    parquet::ArrowReaderProperties arrow_properties(/*use_threads=*/false);
    arrow_properties.set_pre_buffer(false);
    arrow_properties.set_binary_type(arrow::Type::LARGE_BINARY);
    arrow_properties.set_list_type(arrow::Type::LARGE_LIST);
    arrow_properties.set_arrow_extensions_enabled(true);
    naming_errors([&] {
      parquet::arrow::FileReaderBuilder builder;
      check(ranges ? builder.Open(ranges, properties)
                   : builder.OpenFile(local.path.string(), /*memory_map=*/false, properties));
      arrow_properties.set_coerce_int96_timestamp_unit(exact_int96_unit(*builder.raw_reader()));
      file = unwrap(builder.properties(arrow_properties)->Build());
    });
    footer = file->parquet_reader()->metadata();
  }
};

FileReader::FileReader(const Path& path, std::string name) : state_(std::make_unique<State>(std::move(name))) {
  state_->local.path = path;
  state_->open();
}

FileReader::FileReader(const DataFile& file, Extent extent)
    : state_(std::make_unique<State>(percent_decode(file.uri.substr(file.uri.rfind('/') + 1)), extent)) {
  if (file.remote) {
    state_->ranges = std::make_shared<RemoteInput>(file);
    state_->take_better_copy(false);
  } else {
    state_->local.path = from_file_uri(file.uri);
  }
  state_->open();
}

FileReader::~FileReader() = default;

Schema FileReader::schema() const {
  std::shared_ptr<arrow::Schema> schema;
  check(state_->file->GetSchema(&schema));
  return logical_schema(*schema);
}

std::int64_t FileReader::rows() const { return state_->footer->num_rows(); }

std::int64_t FileReader::skip_row_groups(std::int64_t rows) {
  std::int64_t skipped = 0;
  for (; state_->next_group < state_->footer->num_row_groups(); ++state_->next_group) {
    const auto group_rows = state_->footer->RowGroup(state_->next_group)->num_rows();
    if (skipped + group_rows > rows) break;
    skipped += group_rows;
  }
  return skipped;
}

void FileReader::select(const Schema& columns) {
  const auto* stored = state_->footer->schema();
  state_->leaves.emplace();
  for (int leaf = 0; leaf < stored->num_columns(); ++leaf) {
    if (std::ranges::contains(columns, stored->GetColumnRoot(leaf)->name(), &Column::name))
      state_->leaves->push_back(leaf);
  }
}

Batch FileReader::next() {
  const bool is_read_whole = !state_->group && !state_->leaves && state_->extent == Extent::all;
  if (state_->ranges && is_read_whole && state_->take_better_copy(true)) state_->open();
  return state_->naming_errors([&]() -> Batch {
    while (true) {
      if (state_->group) {
        if (auto batch = unwrap(state_->group->Next())) return batch;
      }
      if (state_->next_group == state_->footer->num_row_groups()) return nullptr;
      state_->file->set_batch_size(rows_per_batch(*state_->footer->RowGroup(state_->next_group)));
      const std::vector group{state_->next_group++};
      state_->group = unwrap(state_->leaves ? state_->file->GetRecordBatchReader(group, *state_->leaves)
                                            : state_->file->GetRecordBatchReader(group));
    }
  });
}

}  // namespace tablecast::store
