#include "store/parquet/file_reader.h"

#include <algorithm>
#include <optional>

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/io/memory.h>
#include <arrow/record_batch.h>
#include <arrow/result.h>
#include <arrow/type_fwd.h>
#include <parquet/arrow/reader.h>
#include <parquet/column_reader.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>
#include <parquet/schema.h>
#include <parquet/size_statistics.h>

#include "base/encoding.h"
#include "base/error.h"
#include "base/limits.h"
#include "model/scan.h"
#include "store/parquet/arrow_status.h"
#include "store/parquet/column_types.h"
#include "store/parquet/remote_file.h"

namespace tablecast::store {
namespace {

// A remote file as Arrow reads one: each read is a ranged GET. For one thread.
class RemoteInput final : public arrow::io::RandomAccessFile {
 public:
  explicit RemoteInput(DataFile file) : file_(std::move(file)) {}

  const RemoteFile& remote() const { return *file_.remote; }
  // Throws what a read threw, if anything. Arrow carries only the text, and an outage must stay a passing fault.
  void rethrow() const;

  arrow::Result<std::int64_t> Read(std::int64_t count, void* out) override;
  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(std::int64_t count) override;
  arrow::Status Seek(std::int64_t position) override;
  arrow::Result<std::int64_t> Tell() const override { return position_; }
  arrow::Result<std::int64_t> GetSize() override { return file_.bytes; }
  arrow::Status Close() override { return {}; }
  bool closed() const override { return false; }

 private:
  std::int64_t available(std::int64_t count) const;

  DataFile file_;
  std::int64_t position_ = 0;
  std::optional<Error> error_;
};

void RemoteInput::rethrow() const {
  if (error_) throw Error(*error_);
}

std::int64_t RemoteInput::available(std::int64_t count) const {
  return std::max<std::int64_t>(0, std::min(count, file_.bytes - position_));
}

arrow::Result<std::int64_t> RemoteInput::Read(std::int64_t count, void* out) {
  count = available(count);
  try {
    file_.remote->read(position_, {static_cast<char*>(out), static_cast<std::size_t>(count)});
  } catch (const std::exception&) {
    error_ = current_error();
    return arrow::Status::IOError(error_->what());
  }
  position_ += count;
  return count;
}

arrow::Result<std::shared_ptr<arrow::Buffer>> RemoteInput::Read(std::int64_t count) {
  ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Buffer> buffer, arrow::AllocateBuffer(available(count)));
  ARROW_RETURN_NOT_OK(Read(buffer->size(), buffer->mutable_data()));
  return buffer;
}

arrow::Status RemoteInput::Seek(std::int64_t position) {
  if (position < 0) return arrow::Status::Invalid("The file points before its own start");
  position_ = position;
  return {};
}

// Parquet's old timestamp type holds nanoseconds of any year, and each of Arrow's units silently loses one or the
// other.

struct Findings {
  std::string with_nanoseconds;  // A column's name.
  std::string with_far_dates;
};

void look_through(parquet::Int96Reader& column, Findings& findings) {
  constexpr std::int64_t batch = 4096;
  constexpr std::int64_t days_in_nanoseconds = 106'751;  // On each side of 1970.
  std::vector<parquet::Int96> values(batch);
  std::vector<std::int16_t> definitions(batch), repetitions(batch);
  const auto name = column.descr()->path()->ToDotVector().front();
  for (std::int64_t count = 0; column.HasNext();) {
    column.ReadBatch(batch, definitions.data(), repetitions.data(), values.data(), &count);
    for (const auto& value : std::span(values).first(count)) {
      const auto time = parquet::DecodeInt96Timestamp(value);
      if (time.nanoseconds % 1000 != 0) findings.with_nanoseconds = name;
      if (std::abs(static_cast<std::int64_t>(time.days_since_epoch)) >= days_in_nanoseconds)
        findings.with_far_dates = name;
    }
  }
}

// Microseconds, unless a value has finer digits. Reads only INT96 columns. Throws `invalid` if neither unit would do.
arrow::TimeUnit::type exact_int96_unit(parquet::ParquetFileReader& file) {
  const auto footer = file.metadata();
  Findings findings;
  for (int leaf = 0; leaf < footer->num_columns(); ++leaf) {
    if (footer->schema()->Column(leaf)->physical_type() != parquet::Type::INT96) continue;
    for (int group = 0; group < footer->num_row_groups(); ++group) {
      look_through(dynamic_cast<parquet::Int96Reader&>(*file.RowGroup(group)->Column(leaf)), findings);
    }
  }
  if (findings.with_nanoseconds.empty()) return arrow::TimeUnit::MICRO;
  if (findings.with_far_dates.empty()) return arrow::TimeUnit::NANO;
  fail(
      Code::invalid,
      "Column '{}' has nanoseconds, and column '{}' has dates outside 1677 to 2262. No type holds both: write the file "
      "with microseconds",
      findings.with_nanoseconds, findings.with_far_dates);
}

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
  std::shared_ptr<const std::string> content;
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
      if (content) {
        check(builder.Open(arrow::io::BufferReader::FromString(*content), properties));
      } else {
        check(ranges ? builder.Open(ranges, properties)
                     : builder.OpenFile(local.path.string(), /*memory_map=*/false, properties));
      }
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
    state_->content = file.content;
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
