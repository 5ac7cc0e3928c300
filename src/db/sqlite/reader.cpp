#include "db/sqlite/reader.h"

#include <algorithm>

#include "base/text.h"
#include "db/fit.h"
#include "db/growing_type.h"
#include "db/sqlite/types.h"

namespace tablecast::connect::sqlite {

using namespace sql;

namespace {

// The storage classes, each able to stand for those before it.
constexpr std::array widening{TypeKind::null, TypeKind::int64, TypeKind::float64, TypeKind::string, TypeKind::binary};

std::size_t rank_of(const Value& value) {
  if (value.is_null()) return 0;
  if (value.as<Integer>()) return 1;
  if (value.as<double>()) return 2;
  return value.as<Text>() ? 3 : 4;
}

bool is_declared_decimal(const char* declared) {
  const auto lower = to_lower(declared ? declared : "");
  return lower.starts_with("numeric") || lower.starts_with("decimal");
}

TypeKind kind_without_values(const char* declared) {
  if (!declared) return TypeKind::null;
  return is_declared_decimal(declared) ? TypeKind::float64 : TypeKind::string;
}

Schema schema_of(Statement& statement, const RowSink& sink) {
  Schema schema;
  std::vector<int> undecided;
  for (int i = 0; i < sqlite3_column_count(statement.handle()); ++i) {
    const std::string name = sqlite3_column_name(statement.handle(), i);
    const char* declared = sqlite3_column_decltype(statement.handle(), i);
    const auto type = sink.override_for(name).or_else([&] { return frame_type(declared ? declared : ""); });
    if (!type) undecided.push_back(i);
    schema.push_back({name, type.value_or(ColumnType{kind_without_values(declared)})});
  }
  std::vector<std::size_t> ranks(schema.size());
  while (!undecided.empty() && statement.step()) {
    for (const int i : undecided) ranks[i] = std::max(ranks[i], rank_of(statement.value(i)));
  }
  for (const int i : undecided) {
    if (ranks[i] > 0) schema[i].type.kind = widening.at(ranks[i]);
    // Such as DECIMAL_TEXT with no size, or too large a one.
    if (schema[i].type.kind == TypeKind::string &&
        is_declared_decimal(sqlite3_column_decltype(statement.handle(), i))) {
      schema[i].type = growing_decimal();
    }
  }
  return schema;
}

}  // namespace

void read_query(const Database& database, const BoundQuery& query, RowSink& sink) {
  Statement statement(database, query.text([](std::size_t /*position*/) { return "?"; }));
  if (sqlite3_bind_parameter_count(statement.handle()) != std::ssize(query.values)) {
    fail(Code::invalid, "Write each parameter as :name");
  }
  // SQLite would sort a decimal given as text after every number.
  Arena arena;
  auto values = query.values;
  for (auto& value : values) {
    if (value.as<Decimal>()) value = fit(value, {Family::numeric}, arena);
  }
  statement.bind(values);
  sink.start(schema_of(statement, sink));
  statement.bind(values);
  const std::function<Value(std::size_t, Arena&)> cell = [&](std::size_t column, Arena& /*arena*/) {
    return statement.value(static_cast<int>(column));
  };
  while (statement.step()) sink.add(cell);
}

}  // namespace tablecast::connect::sqlite
