#include "diff/net_change.h"

#include <algorithm>
#include <functional>
#include <map>

#include <arrow/array/builder_primitive.h>
#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>
#include <arrow/record_batch.h>

#include "diff/diff.h"
#include "diff/key_index.h"
#include "diff/keys.h"
#include "diff/pick_rows.h"
#include "store/parquet/arrow_status.h"

namespace tablecast::diff {
namespace {

// The `row` of each is its place among all the changes, and `content` its place among the added rows, from 1.
void hash_changes(const RowExchange& changes, const std::vector<bool>& is_added, const std::vector<std::string>& keys,
                  Partitions& partitions, const Workspace& workspace) {
  for (const bool added : {false, true}) {
    std::int64_t place = 0;
    std::uint64_t number = 0;
    hash_keys(added ? changes.added : changes.removed, keys, workspace, [&](const Hash& key) {
      while (is_added.at(place) != added) ++place;
      partitions.add({key, added ? ++number : 0, place++});
    });
  }
}

}  // namespace

RowExchange exchange_between(const Schema& schema, std::span<const Layer> from, std::span<const Layer> to) {
  std::vector<DataFile> removed, added;
  for (const auto& layer : from) {
    removed.append_range(layer.added);
    added.append_range(layer.deleted);
  }
  for (const auto& layer : to) {
    added.append_range(layer.added);
    removed.append_range(layer.deleted);
  }
  const auto without = [&](std::vector<DataFile> files, const std::vector<DataFile>& others) {
    std::map<std::string, int> shared;
    for (const auto& file : others) ++shared[file.uri];
    std::erase_if(files, [&](const DataFile& file) { return shared[file.uri]-- > 0; });
    return Scan::of_files(schema, std::move(files));
  };
  return {without(removed, added), without(added, removed)};
}

RowExchange cancel_out(const RowExchange& exchange, const Workspace& workspace) {
  return Diff(exchange.removed, exchange.added, {}, workspace).exchange();
}

void cancel_out(std::vector<store::Batch>& removed, std::vector<store::Batch>& added) {
  if (removed.empty() || added.empty()) return;
  KeyIndex index;
  for (const auto& batch : removed) {
    for (const auto& hash : hash_rows(*batch)) index.add({hash});
  }
  const auto keep = [](std::vector<store::Batch>& batches, const auto& is_kept) {
    for (auto& batch : batches) {
      arrow::Int64Builder picks;
      for (std::int64_t row = 0; const auto& hash : hash_rows(*batch)) {
        if (is_kept(hash)) store::check(picks.Append(row));
        ++row;
      }
      if (picks.length() == batch->num_rows()) continue;
      batch = store::unwrap(arrow::compute::Take(batch, store::unwrap(picks.Finish()))).record_batch();
    }
    std::erase_if(batches, [](const store::Batch& batch) { return batch->num_rows() == 0; });
  };
  keep(added, [&](const Hash& hash) {
    auto* entry = index.find(hash);
    if (entry == nullptr || entry->taken == entry->count) return true;
    ++entry->taken;
    return false;
  });
  keep(removed, [&](const Hash& hash) { return index.find(hash)->taken-- <= 0; });
}

RowExchange settle_by_key(const Scan& table, const RowExchange& changes, const std::vector<bool>& is_added,
                          const std::vector<std::string>& keys, const Workspace& workspace) {
  const auto rows = std::max(table.rows, changes.rows());
  Partitions held(rows, workspace);
  Partitions changed(rows, workspace);
  std::int64_t number = 0;
  hash_keys(table, keys, workspace, [&](const Hash& key) { held.add({.key = key, .row = number++}); });
  hash_changes(changes, is_added, keys, changed, workspace);

  std::vector<bool> removed(table.rows), added(changes.added.rows);
  KeyIndex last_changes;
  for (std::size_t part = 0; part < held.count(); ++part, last_changes.clear()) {
    changed.read(part, [&](std::span<const HashedRow> some) {
      for (const auto& row : some) last_changes.add_latest(row);
    });
    for (const auto& change : last_changes.entries()) {
      if (change.row.content != 0) added[change.row.content - 1] = true;
    }
    held.read(part, [&](std::span<const HashedRow> some) {
      for (const auto& row : some) removed[row.row] = last_changes.find(row.key) != nullptr;
    });
  }
  return cancel_out({pick_rows(table, removed, workspace), pick_rows(changes.added, added, workspace)}, workspace);
}

}  // namespace tablecast::diff
