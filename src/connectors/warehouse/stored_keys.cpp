#include "connectors/warehouse/stored_keys.h"

#include <algorithm>

#include "base/text.h"
#include "value/value_text.h"

namespace tablecast::connect::warehouse {
namespace {

std::string stored_key(const Warehouse& warehouse, const sql::SqlColumn& column) {
  return warehouse.exact("tablecast_t." + warehouse.quoted(column.name), column);
}

// The keys that the write gives, as k0, k1 and so on, and all that the table will then hold.
std::pair<std::string, std::string> key_queries(const Warehouse& warehouse, const Write& write) {
  std::vector<std::string> staged;
  std::vector<std::string> stored;
  for (const auto key : write.keys) {
    const auto& column = write.columns[key];
    staged.push_back(formatted("{} AS k{}", warehouse.exact(warehouse.staged_value(write, key), column), key));
    stored.push_back(stored_key(warehouse, column));
  }
  auto given =
      formatted("SELECT {} FROM {} AS tablecast_s", join(staged, ", "), warehouse.staged_source(*write.staged));
  if (write.has_removals()) given += formatted(" WHERE NOT tablecast_s.{}", removes_column);
  if (write.kind != Write::Kind::merge) return {given, given};
  return {given, formatted("{} UNION ALL SELECT {} FROM {} AS tablecast_t WHERE {}", given, join(stored, ", "),
                           warehouse.quoted_path(write.table), warehouse.is_not_staged(write))};
}

}  // namespace

void refuse_collating_keys(Warehouse& warehouse, const Write& write) {
  std::vector<const sql::SqlColumn*> collated;
  std::vector<std::string> pairs;
  std::vector<std::string> equal;
  std::vector<std::string> different;
  for (const auto key : write.keys) {
    const auto& column = write.columns[key];
    const auto one = formatted("a.k{}", key);
    const auto other = formatted("b.k{}", key);
    if (column.collation.empty()) {
      equal.push_back(formatted("{} = {}", one, other));
      continue;
    }
    collated.push_back(&column);
    pairs.push_back(formatted("{0} AS a{2}, {1} AS b{2}", one, other, key));
    equal.push_back(warehouse.collated(one, column.collation) + " = " + warehouse.collated(other, column.collation));
    different.push_back(formatted("{} <> {}", one, other));
  }
  if (collated.empty()) return;
  const auto [given, all] = key_queries(warehouse, write);
  const auto found =
      warehouse.select(formatted("SELECT {} FROM ({}) AS a JOIN ({}) AS b ON {} WHERE {} LIMIT 1", join(pairs, ", "),
                                 given, all, join(equal, " AND "), join(different, " OR ")));
  for (std::size_t i = 0; i < collated.size() && !found.empty(); ++i) {
    const auto& one = found[0].at(2 * i);
    const auto& other = found[0].at(2 * i + 1);
    if (one == other) continue;
    fail(Code::invalid,
         "The keys {} and {} differ, but are equal under the collation '{}' of the column '{}'. Give the column "
         "COLLATE {}, or spell each key one way",
         sql::shown(sql::Text{one}), sql::shown(sql::Text{other}), collated[i]->collation, collated[i]->name,
         warehouse.exact_collation());
  }
}

Write::Kind full_load_kind(Warehouse& warehouse, const Write& write, const sql::TableInfo& table) {
  const auto name = warehouse.quoted_path(write.table);
  if (warehouse.select(formatted("SELECT 1 FROM {} LIMIT 1", name)).empty()) return Write::Kind::replace;

  // A column that is being added is null in every row, so no row has a key.
  std::vector<std::string> keys;
  std::vector<std::string> conditions;
  for (const auto key : write.keys) {
    if (!std::ranges::contains(table.columns, write.columns[key].name, &sql::SqlColumn::name)) {
      return Write::Kind::replace;
    }
    keys.push_back(stored_key(warehouse, write.columns[key]));
    conditions.push_back(keys.back() + " IS NOT NULL");
  }
  const auto repeated = formatted("SELECT {0} FROM {1} AS tablecast_t WHERE {2} GROUP BY {0} HAVING COUNT(*) > 1",
                                  join(keys, ", "), name, join(conditions, " AND "));
  if (warehouse.select(repeated + " LIMIT 1").empty()) return Write::Kind::sync;
  for (const auto& column : table.columns) {
    if (column.generated || std::ranges::contains(write.columns, column.name, &sql::SqlColumn::name)) continue;
    fail(
        Code::invalid,
        "Some of its rows share a key, and a sync cannot tell whose '{}' to keep. Leave one row for each key that this "
        "lists: {}",
        column.name, repeated);
  }
  return Write::Kind::replace;
}

}  // namespace tablecast::connect::warehouse
