#include "diff/row_finder.h"

#include <algorithm>
#include <list>
#include <unordered_map>

#include <arrow/array/builder_base.h>
#include <arrow/buffer.h>
#include <arrow/io/file.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>

#include "base/encoding.h"
#include "base/mutex.h"
#include "base/text.h"
#include "diff/hash_files.h"
#include "diff/key_index.h"
#include "diff/keys.h"
#include "store/parquet/arrow_status.h"
#include "store/parquet/column_types.h"
#include "store/parquet/scan_reader.h"

namespace tablecast::diff {
namespace {

using store::check;
using store::unwrap;
using Bytes = std::shared_ptr<arrow::Buffer>;

constexpr std::int64_t cache_memory_bytes = 48 * limits::mebibyte;  // LIMIT
// What an entry counts for besides its memory. This bounds the number of mappings.
constexpr std::int64_t entry_bytes = 8 << 10;

bool is_large(const DataFile& file) { return file.rows >= 10'000 || file.bytes >= std::int64_t{limits::mebibyte}; }

// An index is these, sorted: 88 bits of a key's hash, and then the row's number.
struct IndexEntry {
  static constexpr int row_bits = 40;

  static IndexEntry of(const Hash& key, std::int64_t row) {
    return {key.low, key.high << row_bits | static_cast<std::uint64_t>(row)};
  }
  bool has_key_of(const IndexEntry& other) const {
    return first == other.first && (rest ^ other.rest) >> row_bits == 0;
  }
  std::int64_t row() const { return static_cast<std::int64_t>(rest & ((std::uint64_t{1} << row_bits) - 1)); }
  auto operator<=>(const IndexEntry&) const = default;

  std::uint64_t first;
  std::uint64_t rest;
};

// Hashes are spread evenly, so an entry lies near its share of the index, and a search touches a page or two.
std::span<const IndexEntry> entries_with(const arrow::Buffer& bytes, const Hash& key) {
  const auto index = bytes.span_as<IndexEntry>();
  const auto wanted = IndexEntry::of(key, 0);
  std::size_t low = static_cast<unsigned __int128>(wanted.first) * index.size() >> 64;
  std::size_t high = low;
  for (std::size_t step = 64; low > 0 && index[low] >= wanted; step *= 4) low -= std::min(step, low);
  for (std::size_t step = 64; high < index.size() && index[high] < wanted; step *= 4) {
    high = std::min(high + step, index.size());
  }
  const auto first = std::lower_bound(index.begin() + low, index.begin() + high, wanted);
  return {first, std::find_if_not(first, index.end(), [&](const auto& entry) { return entry.has_key_of(wanted); })};
}

void fill_index(std::span<IndexEntry> index, const Scan& keys, Equality equality, const Workspace& workspace) {
  std::int64_t row = 0;
  for (store::ScanReader reader(keys); const auto batch = reader.next();) {
    workspace.check_not_stopped();
    if (row + batch->num_rows() > std::ssize(index)) fail(Code::internal, "A file has more rows than the catalog says");
    for (const auto& hash : hash_rows(*batch, equality)) index[row] = IndexEntry::of(hash, row), ++row;
  }
  std::ranges::sort(index);
}

void write_column(const Scan& column, const std::shared_ptr<arrow::io::OutputStream>& out, const Workspace& workspace) {
  const auto writer = unwrap(arrow::ipc::MakeStreamWriter(out, store::arrow_schema(column.schema)));
  for (store::ScanReader reader(column); const auto batch = reader.next();) {
    workspace.check_not_stopped();
    check(writer->WriteRecordBatch(*batch));
  }
  check(writer->Close());
}

Bytes map_file(const Path& path) {
  const auto file = unwrap(arrow::io::MemoryMappedFile::Open(path.string(), arrow::io::FileMode::READ));
  Bytes bytes = unwrap(file->Read(unwrap(file->GetSize())));
  check(file->Close());
  return bytes;
}

// One column of one file, in pieces that point into a plain copy.
class ColumnCopy {
 public:
  explicit ColumnCopy(const Bytes& bytes) {
    const auto reader =
        unwrap(arrow::ipc::RecordBatchStreamReader::Open(std::make_shared<arrow::io::BufferReader>(bytes)));
    while (const auto batch = unwrap(reader->Next())) {
      pieces_.push_back(batch->column(0));
      starts_.push_back(starts_.back() + batch->num_rows());
    }
  }

  std::shared_ptr<arrow::Array> take(std::span<const std::int64_t> rows) const {
    const auto builder = unwrap(arrow::MakeBuilder(pieces_.at(0)->type()));
    check(builder->Reserve(std::ssize(rows)));
    while (!rows.empty()) {
      const auto piece = std::ranges::upper_bound(starts_, rows.front()) - starts_.begin() - 1;
      const arrow::ArraySpan values(*pieces_.at(piece)->data());
      while (!rows.empty() && rows.front() < starts_[piece + 1]) {
        std::int64_t run = 1;
        while (run < std::ssize(rows) && rows[run] == rows.front() + run && rows[run] < starts_[piece + 1]) ++run;
        check(builder->AppendArraySlice(values, rows.front() - starts_[piece], run));
        rows = rows.subspan(run);
      }
    }
    return unwrap(builder->Finish());
  }

 private:
  arrow::ArrayVector pieces_;
  std::vector<std::int64_t> starts_{0};
};

bool has_floats(const Schema& columns) {
  return std::ranges::any_of(columns, [](const Column& column) {
    return column.type.kind == TypeKind::float32 || column.type.kind == TypeKind::float64 ||
           has_floats(column.type.children);
  });
}

std::string name_for(const Schema& columns) {
  std::string text;
  for (const auto& [name, type] : columns) text += formatted("{} {} {},", name.size(), name, to_string(type));
  return content_hash(text + std::string(row_hash_algorithm)).substr(0, 24);
}

}  // namespace

// The least recently used entry goes first. Two threads that miss the same one both build it.
class RowFinder::Cache {
 public:
  // `build` gives the value and the memory that it takes. With no `key` it is not kept.
  template <typename T, typename Build>
  std::shared_ptr<const T> get(const std::string& key, const Build& build) {
    if (auto found = key.empty() ? nullptr : look_up(key)) return std::static_pointer_cast<const T>(std::move(found));
    auto [value, bytes] = build();
    if (!key.empty()) keep({key, value, bytes + entry_bytes});
    return value;
  }

  std::shared_ptr<const arrow::Buffer> index(const DataFile& file, const Schema& columns, const std::string& name,
                                             Equality equality, const Workspace& workspace) {
    return get<arrow::Buffer>(key_for(file, name), [&] {
      const Scan keys = Scan::of_files(columns, {file});
      const auto size = file.rows * static_cast<std::int64_t>(sizeof(IndexEntry));
      if (!is_large(file)) {
        const Bytes bytes = unwrap(arrow::AllocateBuffer(size));
        fill_index(bytes->mutable_span_as<IndexEntry>(), keys, equality, workspace);
        return std::pair(bytes, size);
      }
      const auto write = [&](const Path& path) {
        fill_index(MappedFile(path, size).as<IndexEntry>(), keys, equality, workspace);
      };
      return std::pair(map_file(cached_file(file, name, write, workspace)), std::int64_t{0});
    });
  }

  std::shared_ptr<const ColumnCopy> column(const DataFile& file, const Column& column, const Workspace& workspace) {
    const auto name = name_for({column}) + ".arrows";
    return get<ColumnCopy>(key_for(file, name), [&] {
      const Scan values = Scan::of_files({column}, {file});
      if (!is_large(file)) {
        const auto out = unwrap(arrow::io::BufferOutputStream::Create());
        write_column(values, out, workspace);
        const Bytes bytes = unwrap(out->Finish());
        return std::pair(std::make_shared<const ColumnCopy>(bytes), bytes->capacity());
      }
      const auto write = [&](const Path& path) {
        const auto out = unwrap(arrow::io::FileOutputStream::Open(path.string()));
        write_column(values, out, workspace);
        check(out->Close());
      };
      const Bytes bytes = map_file(cached_file(file, name, write, workspace));
      return std::pair(std::make_shared<const ColumnCopy>(bytes), bytes->size() / 1'000);
    });
  }

 private:
  struct Entry {
    std::string key;
    std::shared_ptr<const void> value;
    std::int64_t bytes = 0;
  };

  // A file that is not in the store yet has no checksum, and its path may be used again.
  static std::string key_for(const DataFile& file, const std::string& name) {
    return file.checksum.empty() ? "" : file.checksum + name;
  }

  std::shared_ptr<const void> look_up(const std::string& key) {
    const Lock lock(mutex_);
    const auto found = places_.find(key);
    if (found == places_.end()) return nullptr;
    entries_.splice(entries_.end(), entries_, found->second);
    return found->second->value;
  }

  void keep(Entry entry) {
    const Lock lock(mutex_);
    if (places_.contains(entry.key)) return;
    bytes_ += entry.bytes;
    const auto place = entries_.insert(entries_.end(), std::move(entry));
    places_.emplace(place->key, place);
    for (; bytes_ > cache_memory_bytes; entries_.pop_front()) {
      bytes_ -= entries_.front().bytes;
      places_.erase(entries_.front().key);
    }
  }

  Mutex mutex_;
  std::list<Entry> entries_ GUARDED_BY(mutex_);
  std::unordered_map<std::string, std::list<Entry>::iterator> places_ GUARDED_BY(mutex_);
  std::int64_t bytes_ GUARDED_BY(mutex_) = 0;
};

bool DeletedRows::contains(std::size_t file, std::int64_t row) const {
  return std::ranges::any_of(layers_, [&](const auto& layer) {
    return file < layer->size() && std::ranges::binary_search((*layer)[file], row);
  });
}

std::vector<std::int64_t> DeletedRows::of_file(std::size_t file) const {
  std::vector<std::int64_t> rows;
  // Later layers are smaller, so merging from the last moves the fewest rows.
  for (const auto& layer : layers_ | std::views::reverse) {
    if (file >= layer->size()) continue;
    const auto middle = std::ssize(rows);
    rows.append_range((*layer)[file]);
    std::ranges::inplace_merge(rows, rows.begin() + middle);
  }
  return rows;
}

std::int64_t count_of(const RowPlaces& places) {
  std::int64_t count = 0;
  for (const auto& rows : places) count += std::ssize(rows);
  return count;
}

RowFinder::RowFinder() : cache_(std::make_unique<Cache>()) {}

RowFinder::~RowFinder() = default;

DeletedRows RowFinder::deleted_rows(const Scan& scan, const Workspace& workspace) {
  DeletedRows deleted;
  std::vector<DataFile> earlier;
  const auto locate = [&](const Layer& layer) {
    const Schema columns = layer.keys.empty() ? scan.schema : only_keys({.schema = scan.schema}, layer.keys).schema;
    const auto name = name_for(columns) + ".index";
    std::vector<Hash> left;
    for (store::ScanReader reader(Scan::of_files(columns, layer.deleted)); const auto batch = reader.next();) {
      left.append_range(hash_rows(*batch));
    }
    const auto bytes = std::ssize(left) * std::int64_t{sizeof(std::int64_t)};
    std::ranges::sort(left);
    const auto found = std::make_shared<DeletedRows::OfLayer>(earlier.size());
    // Each deleted row stands for the first of its like that is still there.
    for (std::size_t file = 0; file < earlier.size() && !left.empty(); ++file) {
      const auto index = cache_->index(earlier[file], columns, name, Equality::bits, workspace);
      std::vector<Hash> missing;
      std::span<const IndexEntry> alike;
      for (std::size_t i = 0; i < left.size(); ++i) {
        if (i == 0 || left[i] != left[i - 1]) alike = entries_with(*index, left[i]);
        while (!alike.empty() && deleted.contains(file, alike.front().row())) alike = alike.subspan(1);
        if (alike.empty()) {
          missing.push_back(left[i]);
          continue;
        }
        (*found)[file].push_back(alike.front().row());
        alike = alike.subspan(1);
      }
      std::ranges::sort((*found)[file]);
      left = std::move(missing);
    }
    return std::pair(std::shared_ptr<const DeletedRows::OfLayer>(found), bytes);
  };

  std::string history;  // What a layer deletes depends on all the layers before it.
  bool is_stored = true;
  for (const auto& layer : scan.layers) {
    const auto note = [&](const std::vector<DataFile>& files, char sign) {
      for (const auto& file : files) (history += sign) += file.checksum, is_stored &= !file.checksum.empty();
    };
    note(layer.deleted, '-');
    if (!layer.deleted.empty()) {
      history = content_hash(history + join(layer.keys, ","));
      deleted.add(cache_->get<DeletedRows::OfLayer>(is_stored ? history : "", [&] { return locate(layer); }));
    }
    note(layer.added, '+');
    earlier.append_range(layer.added);
  }
  return deleted;
}

RowPlaces RowFinder::find(const Scan& scan, const std::vector<std::string>& columns, std::span<const Hash> keys,
                          Equality equality, const Workspace& workspace) {
  const auto files = scan.files();
  RowPlaces places(files.size());
  if (keys.empty() || files.empty()) return places;
  const Schema key_columns = only_keys({.schema = scan.schema}, columns).schema;
  if (!has_floats(key_columns)) equality = Equality::bits;
  const auto name = name_for(key_columns) + (equality == Equality::bits ? ".index" : ".values.index");
  const DeletedRows deleted = deleted_rows(scan, workspace);
  std::vector<Hash> distinct(keys.begin(), keys.end());
  std::ranges::sort(distinct);
  distinct.erase(std::ranges::unique(distinct).begin(), distinct.end());
  for (std::size_t file = 0; file < files.size(); ++file) {
    workspace.check_not_stopped();
    const auto index = cache_->index(files[file], key_columns, name, equality, workspace);
    for (const auto& key : distinct) {
      for (const auto& entry : entries_with(*index, key)) {
        if (!deleted.contains(file, entry.row())) places[file].push_back(entry.row());
      }
    }
    std::ranges::sort(places[file]);
  }
  return places;
}

std::vector<store::Batch> RowFinder::take(const Scan& scan, const RowPlaces& places, const Schema& columns,
                                          const Workspace& workspace) {
  constexpr std::size_t rows_per_batch = 16'384;
  const auto files = scan.files();
  const auto schema = store::arrow_schema(columns);
  std::vector<store::Batch> batches;
  for (std::size_t file = 0; file < places.size(); ++file) {
    if (places[file].empty()) continue;
    std::vector<std::shared_ptr<const ColumnCopy>> copies;
    for (const auto& column : columns) copies.push_back(cache_->column(files[file], column, workspace));
    for (const auto rows : places[file] | std::views::chunk(rows_per_batch)) {
      arrow::ArrayVector arrays;
      for (const auto& copy : copies) arrays.push_back(copy->take(rows));
      batches.push_back(arrow::RecordBatch::Make(schema, std::ssize(rows), std::move(arrays)));
    }
  }
  return batches;
}

}  // namespace tablecast::diff
