#include "connectors/cdc/postgres/relation.h"

#include <algorithm>
#include <numeric>

#include "base/text.h"
#include "db/postgres/binary.h"
#include "db/postgres/types.h"

namespace tablecast::connect::postgres {
namespace {

constexpr std::size_t values_per_query = 500;
constexpr int in_binary = 1;

}  // namespace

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
  const auto logged = names_of(columns);
  const auto current = names_of(table.columns);
  auto& [schema, keys] = relation.described;
  for (const auto at : order) {
    const auto& [name, id, modifier] = columns[at];
    Field& field = relation.fields[at];
    field.is_key = std::ranges::contains(table.keys, name);
    field.is_excluded = table.choices.leaves_out(name, logged, current);
    if (field.is_excluded) continue;
    if (id >= first_user_type && !client.is_true(formatted("EXISTS (SELECT FROM pg_type WHERE oid = {})", id))) {
      fail(Code::diverged, "The log has values for the column '{}' of '{}' in a type that has been dropped", name,
           table.shown);
    }
    const auto wanted = table.choices.override_for(name);
    field.column = schema.size();
    field.type = resolve_type(client, id, modifier);
    field.sent_as = field.type.id;
    field.cast = db::postgres::make_decodable(
        field.type, wanted && wanted->kind == TypeKind::string && field.type.family != db::Family::text);
    field.frame = db::postgres::frame_type(field.type).value();
    relation.has_casts |= !field.cast.empty();
    schema.push_back({name, wanted.value_or(field.frame)});
  }
  const auto is_there = [&](const std::string& key) { return std::ranges::contains(schema, key, &Column::name); };
  if (std::ranges::all_of(table.keys, is_there)) keys = table.keys;
  return relation;
}

void take_row_start(std::string_view& in, const Relation& relation) {
  db::postgres::take<char>(in);
  if (db::postgres::take<std::uint16_t>(in) != relation.fields.size())
    fail(Code::internal, "A row does not fit its table's columns");
}

Cell take_cell(std::string_view& in) {
  Cell cell{db::postgres::take<char>(in)};
  if (cell.has_value()) {
    cell.bytes = db::postgres::take_bytes(in, db::postgres::take<std::uint32_t>(in));
  } else if (cell.kind != 'n' && cell.kind != 'u') {
    fail(Code::internal, "PostgreSQL sent a value of an unknown kind");
  }
  return cell;
}

void ServerCasts::add(const Relation::Field& field, std::string_view bytes, bool is_binary) {
  casts_.push_back(formatted("${}{}", values_.size() % values_per_query + 1, field.cast));
  values_.emplace_back(bytes);
  types_.push_back(field.sent_as);
  formats_.push_back(is_binary ? in_binary : 0);
}

void ServerCasts::run() {
  results_.clear();
  taken_ = 0;
  for (std::size_t first = 0; first < values_.size(); first += values_per_query) {
    std::vector<std::string> outputs;
    std::vector<const char*> values;
    std::vector<int> lengths;
    for (auto at = first; at < std::min(first + values_per_query, values_.size()); ++at) {
      outputs.push_back(std::move(casts_[at]));
      values.push_back(values_[at].c_str());
      lengths.push_back(static_cast<int>(values_[at].size()));
    }
    results_.push_back(client_.checked(client_.wait([&] {
      return PQexecParams(client_.handle(), ("SELECT " + join(outputs, ", ")).c_str(), static_cast<int>(values.size()),
                          &types_[first], values.data(), lengths.data(), &formats_[first], in_binary);
    })));
  }
  values_.clear();
  casts_.clear();
  types_.clear();
  formats_.clear();
}

std::string_view ServerCasts::next() {
  const auto* result = results_.at(taken_ / values_per_query).get();
  const auto column = static_cast<int>(taken_++ % values_per_query);
  return {PQgetvalue(result, 0, column), static_cast<std::size_t>(PQgetlength(result, 0, column))};
}

}  // namespace tablecast::connect::postgres
