#include "diff/row_finder.h"

#include <algorithm>
#include <chrono>
#include <list>
#include <map>
#include <unordered_map>

#include <arrow/array/builder_base.h>
#include <arrow/buffer.h>
#include <arrow/io/file.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>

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
constexpr std::int64_t entry_bytes = 4 << 10;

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
  const auto is_wanted = [&](const IndexEntry& entry) { return entry.has_key_of(wanted); };
  std::ptrdiff_t reach = 4;
  while (reach < index.end() - first && is_wanted(first[reach])) reach *= 4;
  return {first, std::partition_point(first, first + std::min(reach, index.end() - first), is_wanted)};
}

Schema without_repeats(const Schema& columns) {
  Schema distinct;
  for (const auto& column : columns) {
    if (!std::ranges::contains(distinct, column)) distinct.push_back(column);
  }
  return distinct;
}

// `columns` may name one twice.
void fill_index(std::span<IndexEntry> index, const DataFile& file, const Schema& columns, Equality equality,
                const Workspace& workspace) {
  const Schema distinct = without_repeats(columns);
  std::vector<int> positions;
  for (const auto& column : columns)
    positions.push_back(static_cast<int>(std::ranges::find(distinct, column) - distinct.begin()));
  std::int64_t row = 0;
  for (store::ScanReader reader(Scan::of_files(distinct, {file})); const auto batch = reader.next();) {
    workspace.check_not_stopped();
    if (row + batch->num_rows() > std::ssize(index)) fail(Code::internal, "A file has more rows than the catalog says");
    for (const auto& hash : hash_rows(*batch, positions, equality)) index[row] = IndexEntry::of(hash, row), ++row;
  }
  std::ranges::sort(index);
}

void write_column(const Scan& column, const Path& path, const Workspace& workspace) {
  const auto out = unwrap(arrow::io::FileOutputStream::Open(path.string()));
  const auto writer = unwrap(arrow::ipc::MakeStreamWriter(out, store::arrow_schema(column.schema)));
  for (store::ScanReader reader(column); const auto batch = reader.next();) {
    workspace.check_not_stopped();
    check(writer->WriteRecordBatch(*batch));
  }
  check(writer->Close());
  check(out->Close());
}

Bytes map_file(const Path& path) {
  const auto file = unwrap(arrow::io::MemoryMappedFile::Open(path.string(), arrow::io::FileMode::READ));
  Bytes bytes = unwrap(file->Read(unwrap(file->GetSize())));
  check(file->Close());
  return bytes;
}

// One column of one file, decoded or mapped from a plain copy.
class ColumnCopy {
 public:
  ColumnCopy() = default;
  explicit ColumnCopy(const Bytes& bytes) {
    const auto reader =
        unwrap(arrow::ipc::RecordBatchStreamReader::Open(std::make_shared<arrow::io::BufferReader>(bytes)));
    while (const auto batch = unwrap(reader->Next())) add(batch->column(0));
  }

  void add(std::shared_ptr<arrow::Array> piece) {
    starts_.push_back(starts_.back() + piece->length());
    pieces_.push_back(std::move(piece));
  }

  std::int64_t bytes() const {
    return std::ranges::fold_left(pieces_, std::int64_t{0}, [](auto sum, const auto& piece) {
      return sum + arrow::util::TotalBufferSize(*piece);
    });
  }

  std::shared_ptr<arrow::Array> take(std::span<const std::int64_t> rows) const {
    if (pieces_.size() == 1 && std::ssize(rows) == starts_.back()) return pieces_[0];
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
  template <typename T>
  struct Built {
    std::shared_ptr<const T> value;
    std::int64_t memory_bytes = 0;
    Path mapped;
  };

  // With no `key` the value is not kept.
  template <typename T>
  std::shared_ptr<const T> get(const std::string& key, const std::function<Built<T>()>& build) {
    if (auto found = key.empty() ? nullptr : look_up(key)) return std::static_pointer_cast<const T>(std::move(found));
    auto [value, bytes, mapped] = build();
    if (!key.empty()) keep({key, value, bytes + entry_bytes, std::move(mapped)});
    return value;
  }

  std::shared_ptr<const arrow::Buffer> index(const DataFile& file, const Schema& columns, const std::string& name,
                                             Equality equality, const Workspace& workspace) {
    return get<arrow::Buffer>(key_for(file, name), [&]() -> Built<arrow::Buffer> {
      const auto size = file.rows * static_cast<std::int64_t>(sizeof(IndexEntry));
      if (!is_large(file)) {
        const Bytes bytes = unwrap(arrow::AllocateBuffer(size));
        fill_index(bytes->mutable_span_as<IndexEntry>(), file, columns, equality, workspace);
        return {bytes, size};
      }
      const auto write = [&](const Path& path) {
        fill_index(MappedFile(path, size).as<IndexEntry>(), file, columns, equality, workspace);
      };
      const Path path = cached_file(file, name, size, write, workspace);
      return {map_file(path), 0, path};
    });
  }

  std::vector<std::shared_ptr<const ColumnCopy>> copies(const DataFile& file, const Schema& columns,
                                                        const Workspace& workspace) {
    std::map<std::string, std::shared_ptr<const ColumnCopy>> found;
    Schema missing;
    for (const auto& column : without_repeats(columns)) {
      found[column.name] = std::static_pointer_cast<const ColumnCopy>(look_up(key_for(file, column)));
      if (!found[column.name]) missing.push_back(column);
    }
    auto decoded = missing.empty() || is_large(file) ? std::vector<ColumnCopy>() : decode(file, missing);
    for (std::size_t i = 0; i < missing.size(); ++i) {
      found[missing[i].name] = get<ColumnCopy>(key_for(file, missing[i]), [&]() -> Built<ColumnCopy> {
        if (decoded.empty()) return map_column(file, missing[i], workspace);
        const auto bytes = decoded[i].bytes();
        return {std::make_shared<const ColumnCopy>(std::move(decoded[i])), bytes};
      });
    }
    return columns | std::views::transform([&](const Column& column) { return found[column.name]; }) |
           std::ranges::to<std::vector>();
  }

 private:
  struct Entry {
    std::string key;
    std::shared_ptr<const void> value;
    std::int64_t bytes = 0;
    Path mapped;
  };

  // A file that is not in the store yet has no checksum, and its path may be used again.
  static std::string key_for(const DataFile& file, const std::string& name) {
    return file.checksum.empty() ? "" : file.checksum + name;
  }

  static std::string key_for(const DataFile& file, const Column& column) {
    return key_for(file, formatted(" {} {}", to_string(column.type), column.name));
  }

  // In one pass. Nothing if they prove large, as long values that repeat can.
  static std::vector<ColumnCopy> decode(const DataFile& file, const Schema& columns) {
    std::vector<ColumnCopy> copies(columns.size());
    std::int64_t bytes = 0;
    for (store::ScanReader reader(Scan::of_files(columns, {file})); const auto batch = reader.next();) {
      bytes += arrow::util::TotalBufferSize(*batch);
      if (bytes > cache_memory_bytes / 6) return {};
      for (int i = 0; auto& copy : copies) copy.add(batch->column(i++));
    }
    return copies;
  }

  static Built<ColumnCopy> map_column(const DataFile& file, const Column& column, const Workspace& workspace) {
    const auto write = [&](const Path& path) { write_column(Scan::of_files({column}, {file}), path, workspace); };
    const Path path = cached_file(file, name_for({column}) + ".arrows", std::nullopt, write, workspace);
    const Bytes bytes = map_file(path);
    return {std::make_shared<const ColumnCopy>(bytes), bytes->size() / 1'000, path};
  }

  std::shared_ptr<const void> look_up(const std::string& key) {
    const Lock lock(mutex_);
    if (std::chrono::steady_clock::now() > next_sweep_) drop_deleted_files();
    const auto found = places_.find(key);
    if (found == places_.end()) return nullptr;
    entries_.splice(entries_.end(), entries_, found->second);
    return found->second->value;
  }

  void keep(Entry entry) {
    const Lock lock(mutex_);
    if (places_.contains(entry.key)) return;
    if (!entry.mapped.empty()) drop_deleted_files();
    bytes_ += entry.bytes;
    const auto place = entries_.insert(entries_.end(), std::move(entry));
    places_.emplace(place->key, place);
    while (bytes_ > cache_memory_bytes) drop(entries_.begin());
  }

  std::list<Entry>::iterator drop(std::list<Entry>::iterator entry) REQUIRES(mutex_) {
    bytes_ -= entry->bytes;
    places_.erase(entry->key);
    return entries_.erase(entry);
  }

  // A file takes its room on the disk for as long as it is mapped.
  void drop_deleted_files() REQUIRES(mutex_) {
    for (auto entry = entries_.begin(); entry != entries_.end();) {
      entry = entry->mapped.empty() || exists(entry->mapped) ? std::next(entry) : drop(entry);
    }
    next_sweep_ = std::chrono::steady_clock::now() + std::chrono::seconds(10);
  }

  Mutex mutex_;
  std::list<Entry> entries_ GUARDED_BY(mutex_);
  std::unordered_map<std::string, std::list<Entry>::iterator> places_ GUARDED_BY(mutex_);
  std::int64_t bytes_ GUARDED_BY(mutex_) = 0;
  std::chrono::steady_clock::time_point next_sweep_ GUARDED_BY(mutex_);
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

RowPlaces RowFinder::first_rows(const std::vector<DataFile>& files, const DeletedRows& deleted, const Schema& columns,
                                std::vector<Hash> keys, const Workspace& workspace) {
  const auto name = name_for(columns) + ".index";
  std::ranges::sort(keys);
  RowPlaces found(files.size());
  for (std::size_t file = 0; file < files.size() && !keys.empty(); ++file) {
    const auto index = cache_->index(files[file], columns, name, Equality::bits, workspace);
    std::vector<Hash> missing;
    std::span<const IndexEntry> alike;
    for (std::size_t i = 0; i < keys.size(); ++i) {
      if (i == 0 || keys[i] != keys[i - 1]) {
        // Of rows that are alike, the first go first.
        alike = entries_with(*index, keys[i]);
        alike = {
            std::ranges::partition_point(alike, [&](const auto& entry) { return deleted.contains(file, entry.row()); }),
            alike.end()};
      }
      alike.empty() ? missing.push_back(keys[i]) : found[file].push_back(alike.front().row());
      if (!alike.empty()) alike = alike.subspan(1);
    }
    std::ranges::sort(found[file]);
    keys = std::move(missing);
  }
  return found;
}

bool RowFinder::has_rows(const Scan& scan, const std::vector<store::Batch>& rows, const Workspace& workspace) {
  std::vector<Hash> hashes;
  for (const auto& batch : rows) hashes.append_range(hash_rows(*batch));
  const auto count = std::ssize(hashes);
  if (count == 0) return true;
  return count_of(first_rows(scan.files(), deleted_rows(scan, workspace), scan.schema, std::move(hashes), workspace)) ==
         count;
}

DeletedRows RowFinder::deleted_rows(const Scan& scan, const Workspace& workspace) {
  DeletedRows deleted;
  std::vector<DataFile> earlier;
  const auto locate = [&](const Layer& layer) -> Cache::Built<RowPlaces> {
    const Schema columns = layer.keys.empty() ? scan.schema : only_keys({.schema = scan.schema}, layer.keys).schema;
    std::vector<Hash> keys;
    for (store::ScanReader reader(Scan::of_files(columns, layer.deleted)); const auto batch = reader.next();) {
      keys.append_range(hash_rows(*batch));
    }
    const auto bytes = std::ssize(keys) * std::int64_t{sizeof(std::int64_t)};
    return {std::make_shared<const RowPlaces>(first_rows(earlier, deleted, columns, std::move(keys), workspace)),
            bytes};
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
  std::vector<store::Batch> batches;
  take(scan, places, columns, workspace, [&](const store::Batch& batch) { batches.push_back(batch); });
  return batches;
}

void RowFinder::take(const Scan& scan, const RowPlaces& places, const Schema& columns, const Workspace& workspace,
                     const std::function<void(const store::Batch&)>& give) {
  constexpr std::size_t rows_per_batch = 16'384;
  const auto files = scan.files();
  const auto schema = store::arrow_schema(columns);
  for (std::size_t file = 0; file < places.size(); ++file) {
    if (places[file].empty()) continue;
    const auto copies = cache_->copies(files[file], columns, workspace);
    for (const auto rows : places[file] | std::views::chunk(rows_per_batch)) {
      arrow::ArrayVector arrays;
      for (const auto& copy : copies) arrays.push_back(copy->take(rows));
      give(arrow::RecordBatch::Make(schema, std::ssize(rows), std::move(arrays)));
    }
  }
}

std::vector<store::Batch> RowFinder::read(const Scan& scan, const Schema& columns, const Workspace& workspace) {
  std::vector<store::Batch> batches;
  for (const auto& file : scan.files()) {
    const Scan part = Scan::of_files(columns, {file});
    if (is_large(file)) {
      for (store::ScanReader reader(part); auto batch = reader.next();) batches.push_back(std::move(batch));
      continue;
    }
    batches.append_range(take(part, {std::views::iota(std::int64_t{0}, file.rows) | std::ranges::to<std::vector>()},
                              columns, workspace));
  }
  return batches;
}

}  // namespace tablecast::diff
