#include "store/parquet/scan_reader.h"

#include <algorithm>
#include <map>
#include <optional>
#include <unordered_map>

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "base/error.h"
#include "store/parquet/arrow_status.h"
#include "store/parquet/column_types.h"
#include "store/parquet/row_hash.h"

namespace tablecast::store {
namespace {

// Memory follows the deletions, not the table.
class Deletions {
 public:
  explicit Deletions(const Scan& scan) {
    for (std::size_t layer = 0; layer < scan.layers.size(); ++layer) {
      const auto& keys = scan.layers[layer].keys;
      for (const auto& file : scan.layers[layer].deleted) {
        last_layer_ = layer;
        FileReader reader(file);
        Schema schema = reader.schema();
        std::erase_if(schema,
                      [&](const Column& column) { return !keys.empty() && !std::ranges::contains(keys, column.name); });
        reader.select(schema);
        while (const auto batch = reader.next()) {
          auto& deleted = by_columns_[keys];
          for (const auto& key : keys_of(*conform(*batch, schema, 0), keys)) {
            Deleted& entry = deleted[key];
            entry = {layer, entry.rows + 1};
          }
        }
      }
    }
  }

  bool affect(std::size_t layer) const { return layer < last_layer_; }
  // Whether to know them takes these columns only.
  bool need_only(const Schema& columns) const {
    const auto is_there = [&](const std::string& key) { return std::ranges::contains(columns, key, &Column::name); };
    return std::ranges::all_of(by_columns_ | std::views::keys,
                               [&](const auto& keys) { return !keys.empty() && std::ranges::all_of(keys, is_there); });
  }

  // The stretches of `batch`, which `layer` added, that no later layer deletes. Call it for each batch in turn.
  std::vector<Batch> survivors(const Batch& batch, std::size_t layer) {
    if (!affect(layer)) return {batch};
    std::vector<bool> deleted(batch->num_rows());
    for (auto& [columns, entries] : by_columns_) {
      const auto keys = keys_of(*batch, columns);
      for (std::size_t row = 0; row < keys.size(); ++row) {
        const auto found = entries.find(keys[row]);
        if (found == entries.end() || found->second.last_layer <= layer) continue;
        if (!columns.empty() || found->second.rows-- > 0) deleted[row] = true;
      }
    }
    std::vector<Batch> stretches;
    for (auto first = std::ranges::find(deleted, false); first != deleted.end();) {
      const auto end = std::find(first, deleted.end(), true);
      stretches.push_back(batch->Slice(first - deleted.begin(), end - first));
      first = std::find(end, deleted.end(), false);
    }
    return stretches;
  }

 private:
  struct Deleted {
    std::size_t last_layer = 0;
    std::int64_t rows = 0;
  };
  struct LowBits {
    std::size_t operator()(const Hash& hash) const { return hash.low; }
  };

  static std::vector<Hash> keys_of(const arrow::RecordBatch& batch, const std::vector<std::string>& columns) {
    std::vector<int> positions;
    for (const auto& name : columns) {
      if (positions.emplace_back(batch.schema()->GetFieldIndex(name)) < 0)
        fail(Code::internal, "The key column '{}' is missing", name);
    }
    return columns.empty() ? hash_rows(batch) : hash_rows(batch, positions);
  }

  std::map<std::vector<std::string>, std::unordered_map<Hash, Deleted, LowBits>> by_columns_;
  std::size_t last_layer_ = 0;
};

}  // namespace

struct ScanReader::State {
  State(Scan whole, std::int64_t offset, Extent wanted)
      : scan(std::move(whole)), deletions(scan), to_skip(offset), extent(wanted) {}

  bool open_next_file() {
    for (; layer < scan.layers.size(); ++layer, next_file = 0) {
      while (next_file < scan.layers[layer].added.size()) {
        const auto& data = scan.layers[layer].added[next_file++];
        const bool rows_are_known = !deletions.affect(layer);
        if (rows_are_known && data.rows <= to_skip) {
          pass(data.rows);
          continue;
        }
        file.emplace(data, extent);
        stored = file->schema();
        if (stored.size() > scan.schema.size() && (rows_are_known || deletions.need_only(scan.schema))) {
          file->select(scan.schema);
          std::erase_if(stored, [&](const Column& column) {
            return !std::ranges::contains(scan.schema, column.name, &Column::name);
          });
        }
        if (rows_are_known) pass(file->skip_row_groups(to_skip));
        return true;
      }
    }
    return false;
  }

  void pass(std::int64_t rows) {
    to_skip -= rows;
    rows_before += rows;
  }

  bool is_reordered() const {
    return !std::ranges::equal(stored, scan.schema, {}, &Column::name, &Column::name) &&
           std::ranges::is_permutation(stored, scan.schema, {}, &Column::name, &Column::name);
  }

  Batch wanted_columns(const Batch& batch) const {
    if (stored.size() <= scan.schema.size() && !is_reordered()) return batch;
    std::vector<int> positions;
    for (const auto& column : scan.schema) positions.push_back(batch->schema()->GetFieldIndex(column.name));
    return unwrap(batch->SelectColumns(positions));
  }

  // Leaves `pending` with the next stretches, last first. False at the end of the scan.
  bool refill() {
    while (pending.empty()) {
      if (!file && !open_next_file()) return false;
      if (const auto batch = file->next()) {
        pending = deletions.survivors(deletions.affect(layer) ? conform(*batch, stored, rows_before) : batch, layer);
        for (auto& stretch : pending) stretch = conform(*wanted_columns(stretch), scan.schema, rows_before);
        std::ranges::reverse(pending);
      } else {
        file.reset();
      }
    }
    return true;
  }

  Scan scan;
  Deletions deletions;
  std::int64_t to_skip;
  Extent extent;
  std::int64_t rows_before = 0;
  std::size_t layer = 0;
  std::size_t next_file = 0;
  std::optional<FileReader> file;
  Schema stored;  // That file's.
  std::vector<Batch> pending;
};

ScanReader::ScanReader(Scan scan, std::int64_t offset, Extent extent)
    : state_(std::make_unique<State>(std::move(scan), offset, extent)) {}

ScanReader::~ScanReader() = default;

Batch ScanReader::next() {
  while (state_->refill()) {
    Batch batch = std::move(state_->pending.back());
    state_->pending.pop_back();
    const auto skipped = std::min(state_->to_skip, batch->num_rows());
    state_->to_skip -= skipped;
    state_->rows_before += batch->num_rows();
    if (skipped < batch->num_rows()) return skipped == 0 ? batch : batch->Slice(skipped);
  }
  return nullptr;
}

Scan scan_of_file(const Path& path) { return scan_of_file(DataFile{.uri = to_file_uri(path)}); }

Scan scan_of_file(DataFile file) {
  const FileReader reader(file);
  file.rows = reader.rows();
  return Scan::of_files(reader.schema(), {std::move(file)});
}

}  // namespace tablecast::store
