#include "versions/version_writer.h"

#include <algorithm>

#include "base/limits.h"
#include "diff/diff.h"
#include "diff/pick_rows.h"
#include "diff/projection.h"
#include "store/parquet/remote_file.h"

namespace tablecast::versions {
namespace {

using diff::RowExchange;
using diff::Workspace;

constexpr std::size_t fewest_merged_files = 16;
constexpr std::int64_t small_file_bytes = 4 * limits::mebibyte;
constexpr std::int64_t few_rows = 1'000;

std::int64_t rows_in(const std::vector<DataFile>& files) {
  return std::ranges::fold_left(files, std::int64_t{0}, [](auto sum, const DataFile& file) { return sum + file.rows; });
}

std::int64_t bytes_of(const DataFile& file) {
  return file.bytes != 0 ? file.bytes : static_cast<std::int64_t>(file_size(from_file_uri(file.uri)));
}

Layer layer_of(const RowExchange& change, const Keys& keys) {
  Layer layer{change.added.files(), change.removed.files(), keys};
  for (auto* files : {&layer.added, &layer.deleted}) {
    std::erase_if(*files, [](const DataFile& file) { return file.rows == 0; });
  }
  return layer;
}

// The first of the layers to merge into one, if it is time for that. A layer is merged only with at least half as many
// rows after it. Netting out deletions may move a row, so with `keeps_order` a merge stops short of them.
std::optional<std::size_t> first_to_merge(const Scan& table, bool keeps_order) {
  std::int64_t deleted = 0;
  for (const auto& layer : table.layers) deleted += rows_in(layer.deleted);
  // Every reader holds the deleted keys in memory.
  if (!keeps_order && deleted > std::min(limits::deleted_rows_per_version, std::max(table.rows, few_rows))) return 0;

  auto first = table.layers.size();
  std::size_t files = 0;
  for (std::int64_t rows = 0; first > 0; --first) {
    const Layer& layer = table.layers[first - 1];
    const auto weight = rows_in(layer.added) + rows_in(layer.deleted);
    if ((rows > 0 && weight > std::max(2 * rows, few_rows)) || (keeps_order && !layer.deleted.empty())) break;
    rows += weight;
    // A layer of changes counts for two even if it has one side only, as it weighs on every reader.
    files += std::max<std::size_t>(layer.added.size() + layer.deleted.size(), keeps_order ? 1 : 2);
  }
  return files < fewest_merged_files ? std::nullopt : std::optional(first);
}

// The same rows in the same order, with each run of small files as one file.
Scan join_small_files(const Scan& scan, const Workspace& workspace) {
  const auto files = scan.files();
  std::int64_t staged_bytes = 0;
  for (const auto& file : files) staged_bytes += store::is_staged(file) ? file.bytes : 0;
  const auto is_small = [&](const DataFile& file) {
    // Much of what workers wrote to the bucket is not worth passing through the server.
    return (store::is_staged(file) ? staged_bytes : bytes_of(file)) < small_file_bytes;
  };
  std::vector<DataFile> joined;
  for (auto first = files.begin(); first != files.end();) {
    const auto end = std::max(std::find_if_not(first, files.end(), is_small), first + 1);
    const Scan run = Scan::of_files(scan.schema, {first, end});
    joined.append_range((end - first > 1 ? diff::copy_rows(run, workspace) : run).files());
    first = end;
  }
  return Scan::of_files(scan.schema, std::move(joined));
}

Layer merged(const Scan& table, std::size_t first, const Keys& keys, const Workspace& workspace) {
  const auto [removed, added] =
      cancel_out(diff::exchange_between(table.schema, {}, std::span(table.layers).subspan(first)), workspace);
  return layer_of({join_small_files(removed, workspace), join_small_files(added, workspace)}, keys);
}

// `change` has some rows, and its removed ones are exactly as `base` has them.
catalog::NewVersion add_layer(const BaseVersion& base, const RowExchange& change, const Keys& keys, bool keeps_order,
                              const Workspace& workspace) {
  Scan table = with_layer(base.scan, change, keys);
  table.schema = change.added.schema;
  const auto first = first_to_merge(table, keeps_order);
  const auto kept = first.value_or(base.scan.layers.size());
  return {table.schema, kept == 0 ? std::nullopt : std::optional(base.owners.at(kept - 1)),
          first ? merged(table, kept, keys, workspace) : table.layers.back(), table.rows};
}

RowExchange checked_change(const Scan& table, const KeyedChanges& changes, const Keys& keys,
                           std::unique_ptr<diff::RowGuard>& guard, const Workspace& workspace) {
  auto change = cancel_out(changes.exchange, workspace);
  auto checker = std::move(guard);  // Lost if anything throws.
  if (!checker || !checker->has_room_for(change.added.rows)) {
    checker.reset();
    checker = std::make_unique<diff::RowGuard>(table, keys, change.added.rows, workspace);
  }
  if (!checker->follow(change, workspace)) {
    return settle_by_key(table, changes.exchange, changes.is_added, keys, workspace);
  }
  guard = std::move(checker);
  return change;
}

}  // namespace

Scan with_layer(Scan table, const RowExchange& change, const Keys& keys) {
  if (change.rows() > 0) table.layers.push_back(layer_of(change, keys));
  table.rows += change.added.rows - change.removed.rows;
  return table;
}

catalog::NewVersion change_rows(const BaseVersion& base, const RowExchange& change, const Keys& keys,
                                const Workspace& workspace) {
  const auto names_rows_otherwise = [&](const Layer& layer) { return !layer.deleted.empty() && layer.keys != keys; };
  // A key names one row only where it has been checked. And layers are merged as they gather, so all of a version's
  // must name deleted rows in one way.
  if ((keys.empty() || std::ranges::is_permutation(base.keys, keys)) &&
      std::ranges::none_of(base.scan.layers, names_rows_otherwise)) {
    return add_layer(base, change, keys, false, workspace);
  }
  const Scan table = with_layer(diff::copy_rows(base.scan, workspace), change, {});
  return {table.schema, std::nullopt, merged(table, 0, keys, workspace), table.rows};
}

catalog::NewVersion append_rows(const BaseVersion& base, const Scan& added, const Keys& keys,
                                const Workspace& workspace) {
  return add_layer(base, {{.schema = added.schema}, added}, keys, true, workspace);
}

std::optional<catalog::NewVersion> apply_changes(const BaseVersion& base, const KeyedChanges& changes, const Keys& keys,
                                                 std::unique_ptr<diff::RowGuard>& guard, const Workspace& workspace) {
  const Schema& schema = changes.exchange.added.schema;
  const bool keeps_schema = base.scan.schema == schema && base.keys == keys;
  const bool keeps_rows = keeps_schema && !changes.loaded;
  if (keeps_rows && changes.exchange.rows() == 0) return std::nullopt;

  if (!keeps_rows) guard.reset();
  Scan table = changes.loaded.value_or(base.scan);
  if (!changes.loaded && !keeps_schema) table = diff::Projection(table, schema, workspace).write(table, workspace);
  RowExchange change = checked_change(table, changes, keys, guard, workspace);
  if (!keeps_rows) {
    table = with_layer(std::move(table), change, keys);
    // A fresh copy of a table often differs little from the last.
    const auto difference = keeps_schema ? std::optional(diff::Diff(base.scan, table, {}, workspace)) : std::nullopt;
    if (!difference || difference->counts().inserted + difference->counts().deleted > table.rows / 2) {
      const bool is_plain = !table.has_deletions();
      return catalog::NewVersion{schema, std::nullopt,
                                 is_plain ? layer_of({.added = table}, keys) : merged(table, 0, keys, workspace),
                                 table.rows};
    }
    change = difference->exchange();
  }
  if (change.rows() == 0) return std::nullopt;
  change.added.schema = schema;
  return add_layer(base, change, keys, false, workspace);
}

}  // namespace tablecast::versions
