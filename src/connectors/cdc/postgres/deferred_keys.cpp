#include "connectors/cdc/postgres/deferred_keys.h"

#include <algorithm>
#include <vector>

#include "db/postgres/binary.h"

namespace tablecast::connect::postgres {
namespace {

constexpr std::size_t bytes_per_entry = 80;

// Each as it was sent.
using Cells = std::vector<std::string_view>;

Cells take_cells(std::string_view& in, const Relation& relation) {
  take_row_start(in, relation);
  Cells cells(relation.fields.size());
  for (auto& cell : cells) {
    cell = in;
    take_cell(in);
    cell.remove_suffix(in.size());
  }
  return cells;
}

std::string row_of(const Cells& cells) {
  std::string row;
  db::postgres::put(row, static_cast<std::uint16_t>(cells.size()));
  for (const auto cell : cells) row += cell;
  return row;
}

}  // namespace

void DeferredKeys::take_change(std::string_view message, const Relation& relation) {
  auto in = message;
  const auto kind = db::postgres::take<char>(in);
  const auto id = db::postgres::take<Oid>(in);
  if (kind == 'I') return hold(id, row_of(take_cells(in, relation)));
  if (db::postgres::peek<char>(in) != 'O') return pass_(message);

  const auto before = take_cells(in, relation);
  const bool was_held = drop(id, row_of(before));
  if (kind == 'U') {
    auto after = take_cells(in, relation);
    bool keeps_key = !was_held;
    for (std::size_t i = 0; i < after.size(); ++i) {
      if (after[i] == "u") after[i] = before[i];
      keeps_key &= !relation.fields[i].is_key || after[i] == before[i];
    }
    if (keeps_key) return pass_(message);
    hold(id, row_of(after));
  }
  if (!was_held) pass('D', id, 'O', row_of(before));
}

void DeferredKeys::release(Oid id) {
  const auto held = rows_.extract(id);
  if (!held) return;
  std::vector<std::pair<std::int64_t, std::string_view>> rows;
  for (const auto& [row, place] : held.mapped()) rows.emplace_back(place, row);
  std::ranges::sort(rows);
  for (const auto& [place, row] : rows) {
    bytes_ -= row.size() + bytes_per_entry;
    pass('I', id, 'N', row);
  }
}

void DeferredKeys::release_all() {
  while (!rows_.empty()) release(rows_.begin()->first);
}

void DeferredKeys::hold(Oid id, std::string row) {
  bytes_ += row.size() + bytes_per_entry;
  rows_[id].emplace(std::move(row), ++taken_);
}

bool DeferredKeys::drop(Oid id, const std::string& row) {
  const bool was_held = !rows_[id].extract(row).empty();
  if (was_held) bytes_ -= row.size() + bytes_per_entry;
  return was_held;
}

void DeferredKeys::pass(char kind, Oid id, char side, std::string_view row) const {
  std::string message(1, kind);
  db::postgres::put(message, id);
  pass_((message += side).append(row));
}

}  // namespace tablecast::connect::postgres
