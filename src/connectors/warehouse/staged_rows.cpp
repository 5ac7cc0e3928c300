#include "connectors/warehouse/staged_rows.h"

#include <algorithm>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/limits.h"
#include "base/text.h"
#include "db/frame_sink.h"
#include "diff/key_index.h"
#include "value/number_text.h"
#include "value/value_text.h"

namespace tablecast::connect::warehouse {
namespace {

// Equal values give equal text.
void append_key(std::string& out, const Value& value) {
  const auto start = out.size();
  const auto* decimal = value.as<Decimal>();
  const bool is_zero =
      (value.as<double>() && *value.as<double>() == 0) || (value.as<float>() && *value.as<float>() == 0);
  if (const auto digits = decimal ? Digits::parse(decimal->digits) : std::nullopt) {
    out.append(digits->negative ? "-" : "").append(digits->whole).append(".").append(digits->fraction);
  } else if (!is_zero) {
    append_text(out, value);
  }
  const auto size = out.size() - start;
  out.append(reinterpret_cast<const char*>(&size), sizeof size);
}

store::Hash hash_of(Row key, std::string& buffer) {
  buffer.clear();
  for (const auto& value : key) append_key(buffer, value);
  const auto hash = XXH3_128bits(buffer.data(), buffer.size());
  return {hash.low64, hash.high64};
}

// The same rows with only their keys and ops, so that no other column is read.
std::pair<Scan, db::ColumnMap> keys_and_ops(const Scan& frame, const db::ColumnMap& map) {
  Scan narrow = frame;
  narrow.schema.clear();
  db::ColumnMap keys;
  for (const auto key : map.keys) {
    if (map.sources[key] == map.op_source) keys.op_source = narrow.schema.size();
    keys.keys.push_back(narrow.schema.size());
    keys.columns.push_back(map.columns[key]);
    narrow.schema.push_back(frame.schema[map.sources[key]]);
  }
  keys.sources = keys.keys;
  if (map.op_source && !keys.op_source) {
    keys.op_source = narrow.schema.size();
    narrow.schema.push_back(frame.schema[*map.op_source]);
  }
  return {std::move(narrow), std::move(keys)};
}

[[noreturn]] void fail_as_converging(const Session& session, const Scan& narrow, const db::ColumnMap& keys,
                                     std::int64_t first, std::int64_t second) {
  std::vector<std::string> found;
  for (db::FrameRows rows(narrow, session.stop); rows.number() < second;) {
    const auto key = rows.next().first(keys.columns.size());
    if (rows.number() != first && rows.number() != second) continue;
    std::vector<std::string> values(key.size());
    std::ranges::transform(key, values.begin(), shown);
    found.push_back(formatted("{} of row {}", join(values, ", "), rows.number()));
  }
  std::vector<std::string> columns;
  for (const auto& column : keys.columns) columns.push_back(formatted("'{}' {}", column.name, column.type.name));
  fail(Code::invalid,
       "The keys {} differ, but are equal as {}. Give the table a key that holds text, or convert the frame's key",
       join(found, " and "), join(columns, ", "));
}

constexpr std::int64_t bytes_per_file = 100 * limits::mebibyte;

}  // namespace

LastOps find_last_ops(const Session& session, const Scan& frame, const db::ColumnMap& map) {
  const auto [narrow, keys] = keys_and_ops(frame, map);
  diff::Partitions partitions(frame.rows, {session.scratch, session.stop});
  db::TargetRows rows(narrow, keys, session.stop);
  std::int64_t last_truncate = 0;
  std::string key;
  for (auto row = rows.next(); !row.empty(); row = rows.next()) {
    if (rows.op() == db::RowOp::truncate) {
      last_truncate = rows.number();
      continue;
    }
    partitions.add({hash_of(row, key), rows.op() == db::RowOp::remove ? 1U : 0U, rows.number()});
  }

  LastOps last{.counts = std::vector<bool>(frame.rows), .empties_table = last_truncate > 0};
  diff::KeyIndex latest;
  for (std::size_t part = 0; part < partitions.count(); ++part, latest.clear()) {
    throw_if_stopped(session.stop);
    partitions.read(part, [&](std::span<const diff::HashedRow> some) {
      for (const auto& op : some) latest.add_latest(op);
    });
    for (const auto& entry : latest.entries()) {
      const bool removes = entry.row.content != 0;
      if (entry.row.row < last_truncate || (removes && last.empties_table)) continue;
      last.counts[entry.row.row - 1] = true;
      last.has_removals |= removes;
    }
  }
  return last;
}

// Only text has several spellings of one value. Every other conversion keeps values apart, or is refused.
void refuse_converging_keys(const Session& session, const Scan& frame, const db::ColumnMap& map) {
  const auto is_parsed = [&](std::size_t key) {
    return frame.schema[map.sources[key]].type.kind == TypeKind::string &&
           map.columns[key].type.family != db::Family::text;
  };
  if (std::ranges::none_of(map.keys, is_parsed)) return;

  // A row's content is the hash of its key as given, with the lowest bit for whether it removes.
  const auto [narrow, keys] = keys_and_ops(frame, map);
  diff::Partitions partitions(frame.rows, {session.scratch, session.stop});
  db::FrameRows given(narrow, session.stop);
  db::TargetRows rows(narrow, keys, session.stop);
  std::int64_t last_truncate = 0;
  std::string buffer;
  for (auto row = rows.next(); !row.empty(); row = rows.next()) {
    const auto spelling = hash_of(given.next().first(row.size()), buffer).low << 1U;
    if (rows.op() == db::RowOp::truncate) last_truncate = rows.number();
    partitions.add({hash_of(row, buffer), spelling | (rows.op() == db::RowOp::remove ? 1U : 0U), rows.number()});
  }

  diff::KeyIndex latest;
  for (std::size_t part = 0; part < partitions.count(); ++part, latest.clear()) {
    throw_if_stopped(session.stop);
    partitions.read(part, [&](std::span<const diff::HashedRow> some) {
      for (const auto& row : some) {
        if (row.row <= last_truncate) continue;
        auto& earlier = latest.add(row).row;
        if ((earlier.content & 1U) == 0 && earlier.content >> 1U != row.content >> 1U) {
          fail_as_converging(session, narrow, keys, earlier.row, row.row);
        }
        earlier = row;
      }
    });
  }
}

Scan write_staged_rows(const Session& session, const Warehouse& warehouse, const Scan& frame, const db::ColumnMap& map,
                       const std::optional<LastOps>& last) {
  Schema schema;
  for (const auto& column : map.columns) {
    auto type = at_place(formatted("Column '{}'", column.name), [&] { return warehouse.staged_type(column.type); });
    schema.push_back({formatted("c{}", schema.size()), std::move(type)});
  }
  if (last && last->has_removals) schema.push_back({std::string(removes_column), {TypeKind::boolean}});

  db::TargetRows rows(frame, map, session.stop);
  Row row;
  const std::function<Value(std::size_t, Arena&)> cell = [&](std::size_t i, Arena& arena) -> Value {
    if (i == row.size()) return rows.op() == db::RowOp::remove;
    if (!row[i].as<Bytes>() || schema[i].type.kind != TypeKind::string) return row[i];
    auto& text = arena.new_text();
    append_text(text, row[i]);
    return Text{text};
  };

  std::vector<DataFile> files;
  std::optional<db::FrameSink> sink;
  const auto finish_file = [&] {
    if (sink) files.push_back(sink->finish().files().front());
    sink.reset();
  };
  while (!(row = rows.next()).empty()) {
    if (last && !last->counts[rows.number() - 1]) continue;
    if (!sink) sink.emplace(session).start(schema);
    sink->add(cell);
    if (sink->bytes() >= bytes_per_file) finish_file();
  }
  finish_file();
  return Scan::of_files(std::move(schema), std::move(files));
}

}  // namespace tablecast::connect::warehouse
