#include "dataset/location/outbox.h"

#include <algorithm>

#include "base/limits.h"
#include "base/text.h"
#include "dataset/location/link_pool.h"
#include "dataset/location/state_table.h"
#include "dataset/location/stored_row.h"
#include "dataset/schema/object_value.h"
#include "value/convert.h"

namespace tablecast::dataset {

using namespace db;

namespace {

constexpr std::string_view head_columns = "seq, schema_name, made_by, made_at";
constexpr std::size_t head_size = 4;
constexpr std::int64_t most_chunk_entries = 1'024;
constexpr std::size_t chunk_bytes = 16 * limits::mebibyte;

std::size_t width_of(const Places& places) { return std::ranges::max(places) + 1; }

std::string all_columns(std::size_t cells_per_side) {
  std::string text(head_columns);
  for (std::size_t i = 0; i < cells_per_side; ++i) text += formatted(", b{0}, a{0}", i);
  return text;
}

std::int64_t integer_of(const Value& value) {
  if (const auto* text = value.as<Text>()) return parse_integer(text->text).value();
  return value.is_null() ? 0 : static_cast<std::int64_t>(value.as<Integer>()->number);
}

}  // namespace

Outbox::Outbox(Link& link) : link_(link), packs_(link.packs_outbox_rows()), name_(link.outbox_name()) {}

void Outbox::prepare(std::size_t places) {
  const auto existing = link_.sql().describe({.name = name_});
  std::vector<std::string> missing;
  for (auto i = existing ? (existing->columns.size() - head_size) / 2 : 0; i < (packs_ ? 1 : places); ++i) {
    for (const auto& name : {formatted("b{}", i), formatted("a{}", i)}) {
      missing.push_back(packs_ ? text_column(link_, name) : name);
    }
  }
  if (existing) {
    for (const auto& column : missing) link_.run(formatted("ALTER TABLE {} ADD COLUMN {}", name_, column));
    return;
  }
  link_.run(formatted("CREATE TABLE {} (seq {} PRIMARY KEY, {}, {}, {}, {}){}", name_,
                      link_.sql().new_column("seq", integer_type(64, true), 1).type.name,
                      text_column(link_, "schema_name"), text_column(link_, "made_by"), text_column(link_, "made_at"),
                      join(missing, ", "), link_.sql().dialect().table_options));
}

void Outbox::drop() { link_.run("DROP TABLE IF EXISTS " + name_); }

std::size_t Outbox::cells_per_side(std::size_t slot) { return packs_ ? 1 : width_of(link_.places(slot)); }

void Outbox::append(std::span<const RowChange> changes, std::string_view made_by, Timestamp time) {
  if (changes.empty()) return;
  std::size_t side_size = 1;
  for (const auto& change : changes) side_size = std::max(side_size, cells_per_side(change.slot));
  const auto width = head_size + 2 * side_size;
  const auto made_at = format_timestamp(time);

  Arena arena;
  std::vector<Value> cells(changes.size() * width);
  std::vector<Value> placed;
  auto seq = last();
  auto* entry = cells.data();
  for (const auto& change : changes) {
    entry[0] = Integer{++seq};
    entry[1] = Text{link_.pool().schemas[change.slot].name};
    entry[2] = Text{made_by};
    entry[3] = Text{made_at};
    auto* side = entry + head_size;
    for (const auto row : {change.before.row(), change.after.row()}) {
      // A reload asks for no layout, which a migration may not be able to read back yet.
      const auto* places = row.empty() ? nullptr : &link_.places(change.slot);
      placed.assign(row.empty() ? 0 : width_of(*places), Null{});
      for (std::size_t i = 0; i < row.size(); ++i) placed[(*places)[i]] = row[i];
      if (packs_ && !row.empty()) placed = {Text{arena.new_text() = packed(placed)}};
      for (std::size_t i = 0; i < placed.size(); ++i) side[2 * i] = placed[i];
      ++side;
    }
    entry += width;
  }
  link_.insert(formatted("{} ({})", name_, all_columns(side_size)), width, cells);
}

void Outbox::trim(std::int64_t after, std::int64_t through) {
  link_.run(formatted("DELETE FROM {} WHERE seq >= ? AND seq <= ?", name_), {{Integer{after}, Integer{through}}});
  link_.insert(name_ + " (seq)", 1, {{Integer{through}}});
}

std::int64_t Outbox::number(const std::string& query) {
  if (packs_) return parse_integer(link_.sql().select(query).at(0).at(0)).value_or(0);
  std::int64_t number = 0;
  link_.each(query, {}, [&](Row row) { number = integer_of(row[0]); });
  return number;
}

std::int64_t Outbox::last() { return number(formatted("SELECT max(seq) FROM {}{}", name_, link_.as_of())); }

std::int64_t Outbox::trimmed_through() {
  return number(
      formatted("SELECT max(seq) FROM {0} WHERE schema_name IS NULL AND seq = (SELECT min(seq) FROM {0})", name_));
}

std::string Outbox::stamp(std::int64_t seq) {
  std::string stamp;
  link_.each(formatted("SELECT made_at FROM {} WHERE seq = ?", name_), {{Integer{seq}}}, [&](Row row) {
    if (!row[0].is_null())
      stamp = std::to_string(static_cast<std::int64_t>(to_moment(row[0]).count(micros_per_second)));
  });
  return stamp;
}

std::optional<std::size_t> Outbox::slot_of(const Value& schema_name) const {
  if (schema_name.is_null()) return std::nullopt;
  const auto& schemas = link_.pool().schemas;
  const auto found = std::ranges::find(schemas, to_bytes(schema_name), &ObjectSchema::name);
  return found == schemas.end() ? std::nullopt : std::optional<std::size_t>(found - schemas.begin());
}

std::set<std::size_t> Outbox::reloads(std::int64_t after, std::int64_t through) {
  std::set<std::size_t> slots;
  link_.each(formatted("SELECT schema_name FROM {} WHERE seq > ? AND seq <= ? AND b0 IS NULL AND a0 IS NULL", name_),
             {{Integer{after}, Integer{through}}}, [&](Row row) {
               if (const auto slot = slot_of(row[0])) slots.insert(*slot);
             });
  return slots;
}

OwnedRow Outbox::side_of(Row cells, std::size_t slot, std::size_t side) {
  if (cells[side].is_null()) return {};
  Arena arena;
  std::vector<Value> placed;
  if (packs_) {
    placed = unpacked(to_bytes(cells[side]), arena);
  } else {
    for (auto i = side; i < cells.size(); i += 2) placed.push_back(cells[i]);
  }
  const auto& fields = link_.table(slot).fields;
  const auto& places = link_.places(slot);
  std::vector<Value> row(fields.size());
  for (std::size_t i = 0; i < row.size(); ++i) {
    if (places[i] < placed.size()) row[i] = loaded_value(fields[i], placed[places[i]], arena);
  }
  return OwnedRow(row);
}

OutboxChunk Outbox::read(std::int64_t after, std::int64_t through) {
  if (select_.empty()) {
    std::size_t side_size = 1;
    // This also reads each layout, which cannot be done in the middle of a query.
    for (std::size_t slot = 0; slot < link_.pool().schemas.size(); ++slot) {
      side_size = std::max(side_size, width_of(link_.places(slot)));
    }
    select_ = formatted("SELECT {} FROM {} WHERE seq > ? AND seq <= ? ORDER BY seq",
                        all_columns(packs_ ? 1 : side_size), name_);
  }
  OutboxChunk chunk{.end = std::min(through, after + chunk_entries_)};
  std::size_t bytes = 0;
  link_.each(select_, {{Integer{after}, Integer{chunk.end}}}, [&](Row row) {
    const auto cells = row.subspan(head_size);
    const auto slot = slot_of(row[1]);
    if (bytes > chunk_bytes || !slot || (cells[0].is_null() && cells[1].is_null())) return;
    try {
      chunk.entries.push_back({{*slot, side_of(cells, *slot, 0), side_of(cells, *slot, 1)},
                               std::string(to_bytes(row[2])),
                               Timestamp(std::chrono::microseconds(to_moment(row[3]).count(micros_per_second)))});
    } catch (const Error& error) {
      chunk.unreadable.push_back(error.at(formatted("A change to table {} cannot be read", to_bytes(row[1]))));
    }
    bytes += row_bytes(row);
    if (bytes > chunk_bytes) chunk.end = integer_of(row[0]);
  });
  chunk_entries_ = bytes > chunk_bytes ? chunk.end - after : std::min(2 * chunk_entries_, most_chunk_entries);
  return chunk;
}

}  // namespace tablecast::dataset
