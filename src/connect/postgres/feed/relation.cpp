#include "connect/postgres/feed/relation.h"

#include <algorithm>
#include <numeric>

#include "connect/postgres/types.h"

namespace tablecast::connect::postgres {

Relation Relation::of(FeedClient& client, const Table& table, const std::vector<TableColumn>& columns) {
  constexpr Oid first_user_type = 16'384;
  std::vector<std::size_t> order(columns.size());
  std::ranges::iota(order, 0);
  if (table.is_partitioned) {
    std::ranges::stable_sort(order, {}, [&](std::size_t field) {
      return std::ranges::find(table.columns, columns[field].name, &TableColumn::name);
    });
  }

  Relation relation{.fields = std::vector<Field>(columns.size())};
  auto& [schema, keys] = relation.described;
  for (const auto at : order) {
    const auto& [name, id, modifier] = columns[at];
    if (id >= first_user_type && !client.is_true(formatted("EXISTS (SELECT FROM pg_type WHERE oid = {})", id))) {
      fail(Code::diverged, "The log has values for the column '{}' of '{}' in a type that has been dropped", name,
           table.shown);
    }
    Field& field = relation.fields[at];
    field.column = schema.size();
    field.type = resolve_type(client, id, modifier);
    field.sent_as = field.type.id;
    field.cast = make_decodable(field.type);
    relation.has_casts |= !field.cast.empty();
    schema.push_back({name, frame_type(field.type).value()});
  }
  const auto is_there = [&](const std::string& key) { return std::ranges::contains(schema, key, &Column::name); };
  if (std::ranges::all_of(table.keys, is_there)) keys = table.keys;
  return relation;
}

}  // namespace tablecast::connect::postgres
