#include "connect/warehouse/last_ops.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "connect/sql/number_text.h"
#include "connect/sql/value_text.h"
#include "query/key_index.h"

namespace tablecast::connect::warehouse {
namespace {

// Equal values give equal text.
void append_key(std::string& out, const sql::Value& value) {
  const auto start = out.size();
  const auto* decimal = value.as<sql::Decimal>();
  const bool is_zero =
      (value.as<double>() && *value.as<double>() == 0) || (value.as<float>() && *value.as<float>() == 0);
  if (const auto digits = decimal ? sql::Digits::parse(decimal->digits) : std::nullopt) {
    out.append(digits->negative ? "-" : "").append(digits->whole).append(".").append(digits->fraction);
  } else if (!is_zero) {
    sql::append_text(out, value);
  }
  const auto size = out.size() - start;
  out.append(reinterpret_cast<const char*>(&size), sizeof size);
}

// The same rows with only their keys and ops, so that no other column is read.
std::pair<Scan, sql::ColumnMap> keys_and_ops(const Scan& frame, const sql::ColumnMap& map) {
  Scan narrow = frame;
  narrow.schema.clear();
  sql::ColumnMap keys;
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

}  // namespace

LastOps find_last_ops(const Session& session, const Scan& frame, const sql::ColumnMap& map) {
  const auto [narrow, keys] = keys_and_ops(frame, map);
  query::Partitions partitions(frame.rows, {session.scratch, session.stop});
  sql::TargetRows rows(narrow, keys, session.stop);
  std::int64_t last_truncate = 0;
  std::string key;
  for (auto row = rows.next(); !row.empty(); row = rows.next()) {
    if (rows.op() == sql::RowOp::truncate) {
      last_truncate = rows.number();
      continue;
    }
    key.clear();
    for (const auto& value : row) append_key(key, value);
    const auto hash = XXH3_128bits(key.data(), key.size());
    partitions.add({{hash.low64, hash.high64}, rows.op() == sql::RowOp::remove ? 1U : 0U, rows.number()});
  }

  LastOps last{.counts = std::vector<bool>(frame.rows), .empties_table = last_truncate > 0};
  query::KeyIndex latest;
  for (std::size_t part = 0; part < partitions.count(); ++part, latest.clear()) {
    throw_if_stopped(session.stop);
    partitions.read(part, [&](std::span<const query::HashedRow> some) {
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

}  // namespace tablecast::connect::warehouse
