#include "store/parquet/scan_reader.h"

#include <algorithm>
#include <map>
#include <optional>
#include <unordered_map>

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "base/error.h"
#include "store/parquet/arrow_status.h"
#include "store/parquet/cell_text.h"
#include "store/parquet/column_types.h"

namespace tablecast::store {
namespace {

// For each deleted key, the last layer that deletes it. Memory follows the deletions, not the table.
class Deletions {
 public:
  explicit Deletions(const Scan& scan) {
    for (std::size_t layer = 0; layer < scan.layers.size(); ++layer) {
      const auto& keys = scan.layers[layer].keys;
      for (const auto& file : scan.layers[layer].deleted) {
        last_layer_ = layer;
        FileReader reader(file);
        Schema schema = reader.schema();
        std::erase_if(schema, [&](const Column& column) { return !std::ranges::contains(keys, column.name); });
        reader.select(schema);
        while (const auto batch = reader.next()) {
          auto& layers = by_columns_[keys];
          for (auto& key : keys_of(*conform(*batch, schema, 0), keys)) layers[std::move(key)] = layer;
        }
      }
    }
  }

  bool affect(std::size_t layer) const { return layer < last_layer_; }

  // The stretches of `batch`, which `layer` added, that no later layer deletes.
  std::vector<Batch> survivors(const Batch& batch, std::size_t layer) const {
    if (!affect(layer)) return {batch};
    std::vector<bool> deleted(batch->num_rows());
    for (const auto& [columns, layers] : by_columns_) {
      const auto keys = keys_of(*batch, columns);
      for (std::size_t row = 0; row < keys.size(); ++row) {
        const auto found = layers.find(keys[row]);
        if (found != layers.end() && found->second > layer) deleted[row] = true;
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
  static std::vector<std::string> keys_of(const arrow::RecordBatch& batch, const std::vector<std::string>& columns) {
    std::vector<std::string> keys(batch.num_rows());
    for (const auto& name : columns) {
      const auto column = batch.GetColumnByName(name);
      if (!column) fail(Code::internal, "The key column '{}' is missing", name);
      for (std::int64_t row = 0; row < batch.num_rows(); ++row) {
        append_json(keys[row], *column, row);
        keys[row] += ',';
      }
    }
    return keys;
  }

  std::map<std::vector<std::string>, std::unordered_map<std::string, std::size_t>> by_columns_;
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
        if (rows_are_known && stored.size() > scan.schema.size()) file->select(scan.schema);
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
