#include "run/stream/mirror.h"

#include <algorithm>

#include "base/limits.h"
#include "diff/diff.h"
#include "diff/pick_rows.h"
#include "diff/projection.h"

namespace tablecast::run {
namespace {

using query::RowExchange;
using query::Workspace;

std::int64_t rows_in(const std::vector<DataFile>& files) {
  return std::ranges::fold_left(files, std::int64_t{0}, [](auto sum, const DataFile& file) { return sum + file.rows; });
}

Layer layer_of(const RowExchange& change, const std::vector<std::string>& keys) {
  Layer layer{change.added.files(), change.removed.files(), keys};
  for (auto* files : {&layer.added, &layer.deleted}) {
    std::erase_if(*files, [](const DataFile& file) { return file.rows == 0; });
  }
  return layer;
}

Scan with_layer(Scan table, const RowExchange& change, const std::vector<std::string>& keys) {
  if (change.rows() > 0) table.layers.push_back(layer_of(change, keys));
  table.rows += change.added.rows - change.removed.rows;
  return table;
}

RowExchange checked_change(const Scan& table, const SlotChanges& changes, std::unique_ptr<query::RowGuard>& guard,
                           const Workspace& workspace) {
  auto change = cancel_out(changes.exchange, workspace);
  auto checker = std::move(guard);  // Lost if anything throws.
  if (!checker || !checker->has_room_for(change.added.rows)) {
    checker.reset();
    checker = std::make_unique<query::RowGuard>(table, changes.table.keys, change.added.rows, workspace);
  }
  if (!checker->follow(change, workspace)) {
    return settle_by_key(table, changes.exchange, changes.is_added, changes.table.keys, workspace);
  }
  guard = std::move(checker);
  return change;
}

// How many of its first layers stay as they are. One is merged only with at least half as many rows after it.
std::size_t layers_to_keep(const Scan& table) {
  constexpr std::size_t fewest_merged = 8;
  constexpr std::int64_t few_rows = 1'000;
  std::int64_t deleted = 0;
  for (const auto& layer : table.layers) deleted += rows_in(layer.deleted);
  // Every reader holds the deleted keys in memory.
  if (deleted > std::min(limits::deleted_rows_per_version, std::max(table.rows, few_rows))) return 0;

  const auto weight = [&](std::size_t at) {
    return rows_in(table.layers[at].added) + rows_in(table.layers[at].deleted);
  };
  auto first = table.layers.size() - 1;
  for (auto rows = weight(first); first > 0 && weight(first - 1) <= std::max(2 * rows, few_rows);)
    rows += weight(--first);
  return table.layers.size() - first < fewest_merged ? table.layers.size() - 1 : first;
}

Layer merged(const Scan& table, std::size_t first, const std::vector<std::string>& keys, const Workspace& workspace) {
  auto rest = query::exchange_between(table.schema, {}, std::span(table.layers).subspan(first));
  rest = cancel_out(rest, workspace);
  for (Scan* side : {&rest.removed, &rest.added}) {
    if (side->files().size() > 1) *side = query::copy_rows(*side, workspace);
  }
  return layer_of(rest, keys);
}

}  // namespace

std::optional<catalog::NewVersion> advance_mirror(const MirrorBase& base, const SlotChanges& changes,
                                                  std::unique_ptr<query::RowGuard>& guard, const Workspace& workspace) {
  const auto& [schema, keys] = changes.table;
  const bool keeps_schema = base.scan.schema == schema && base.keys == keys;
  const bool keeps_rows = keeps_schema && !changes.loaded;
  if (keeps_rows && changes.exchange.rows() == 0) return std::nullopt;

  if (!keeps_rows) guard.reset();
  Scan table = changes.loaded.value_or(base.scan);
  if (!changes.loaded && !keeps_schema) table = query::Projection(table, schema, workspace).write(table, workspace);
  RowExchange change = checked_change(table, changes, guard, workspace);
  if (!keeps_rows) {
    table = with_layer(std::move(table), change, keys);
    // A fresh copy of a table often differs little from the last.
    const auto difference = keeps_schema ? std::optional(query::Diff(base.scan, table, {}, workspace)) : std::nullopt;
    if (!difference || difference->counts().inserted + difference->counts().deleted > table.rows / 2) {
      const bool is_plain = !table.has_deletions();
      return catalog::NewVersion{schema, std::nullopt,
                                 is_plain ? layer_of({.added = table}, keys) : merged(table, 0, keys, workspace),
                                 table.rows};
    }
    change = difference->exchange();
  }
  if (change.rows() == 0) return std::nullopt;

  table = with_layer(base.scan, change, keys);
  const auto kept = layers_to_keep(table);
  return catalog::NewVersion{
      schema, kept == 0 ? std::nullopt : std::optional(base.owners.at(kept - 1)),
      kept + 1 == table.layers.size() ? table.layers.back() : merged(table, kept, keys, workspace), table.rows};
}

}  // namespace tablecast::run
