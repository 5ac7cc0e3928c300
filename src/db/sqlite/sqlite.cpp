#include "db/sqlite/sqlite.h"

#include <algorithm>

#include "base/text.h"
#include "db/fit.h"
#include "db/growing_type.h"
#include "db/session.h"
#include "db/sqlite/database.h"
#include "db/sqlite/types.h"
#include "value/value_text.h"

namespace tablecast::db::sqlite {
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

// Runs the query twice if only the values can tell a column's type, so call it inside a transaction.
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

// OR ABORT overrides a table's own ON CONFLICT clause, which could drop rows.
class SqliteDialect final : public Dialect {
 public:
  constexpr SqliteDialect()
      : Dialect({.has_widths = false,
                 .loads_row_by_row = true,
                 .prefers_key_order = true,  // The table is then written a page at a time.
                 .begin_writing = "BEGIN IMMEDIATE",
                 .begin_snapshot = "BEGIN"}) {}

  std::string update(const std::string& table, const std::string& source, const Assignments& assignments,
                     const std::string& condition, TableRules rules) const override {
    return Dialect::update(rules == TableRules::kept ? table : "OR ABORT " + table, source, assignments, condition,
                           rules);
  }

  std::string insert(const std::string& table, const Names& columns, const std::string& query,
                     TableRules rules) const override {
    if (rules == TableRules::kept) return Dialect::insert(table, columns, query, rules);
    return formatted("INSERT OR ABORT INTO {} ({}) {}", table, quoted_list(columns), query);
  }

  Names staging_definitions(const StagingLayout& layout) const override {
    auto staged = layout;
    for (auto& column : staged.columns) {
      // Outside a strict table, ANY turns text into numbers.
      if (column.type.family == Family::any) column.type.name.clear();
    }
    return Dialect::staging_definitions(staged);
  }

  std::string index_staging(const StagingLayout& layout) const override {
    if (layout.keys.empty()) return {};
    return formatted("CREATE INDEX {0}_keys ON {0} ({1})", layout.name, quoted_list(layout.indexed_columns()));
  }
};

constexpr SqliteDialect sqlite_dialect;

class SqliteSession final : public SqlSession {
 public:
  explicit SqliteSession(std::unique_ptr<Database> database)
      : SqlSession(sqlite_dialect), database_(std::move(database)) {
    // This is also the first read, which finds out a file that is not a database.
    Statement(*database_, "SELECT 1 FROM sqlite_schema").step();
    // The default leaves the journal's removal unsynced, so a power cut could undo a commit.
    Statement(*database_, "PRAGMA synchronous = EXTRA").step();
  }

  std::string summary() override {
    return formatted("Opened {} with SQLite {}", sqlite3_db_filename(database_->handle(), "main"),
                     sqlite3_libversion());
  }

  std::int64_t execute(const std::string& statement) override {
    Statement(*database_, statement).step();
    return sqlite3_changes64(database_->handle());
  }

  TextRows select(const std::string& query) override {
    TextRows rows;
    for (Statement statement(*database_, query); statement.step();) {
      auto& row = rows.emplace_back(sqlite3_column_count(statement.handle()));
      for (int i = 0; i < std::ssize(row); ++i) append_text(row[i], statement.value(i));
    }
    return rows;
  }

  std::optional<TableInfo> describe(const TableName& table) override {
    if (!table.schema.empty() && table.schema != "main") {
      fail(Code::invalid, "SQLite has no schemas. For a name that holds a dot, write '\"{}\"'", table.shown());
    }
    const auto name = literal(table.name);
    const auto found = select(formatted("SELECT type, strict FROM pragma_table_list({}) WHERE schema = 'main'", name));
    if (found.empty()) return std::nullopt;
    if (found[0][0] == "view") fail(Code::invalid, "It is a view, not a table");

    TableInfo info;
    std::vector<std::string> primary_key;
    for (const auto& row : select(formatted(
             R"(SELECT name, type, "notnull", dflt_value IS NOT NULL, pk, hidden FROM pragma_table_xinfo({}))",
             name))) {
      // SQLite would store a null in a primary key, or put a new number in its place.
      const bool is_key = row[4] != "0";
      if (is_key) primary_key.push_back(row[0]);
      info.columns.push_back({.name = row[0],
                              .type = parse_type(row[1], found[0][1] == "1"),
                              .collation = collation_of(table, row[0]),
                              .nullable = row[2] == "0" && !is_key,
                              .has_default = row[3] == "1" || is_key,
                              .generated = row[5] != "0"});
    }
    info.unique_keys = group_columns(select(formatted(
        R"(SELECT i.name, c.name FROM pragma_index_list({}) AS i, pragma_index_info(i.name) AS c
           WHERE i."unique" AND NOT i.partial ORDER BY i.name)",
        name)));
    if (!primary_key.empty()) info.unique_keys.insert(info.unique_keys.begin(), std::move(primary_key));
    return info;
  }

  SqlColumn new_column(const std::string& name, const SqlType& ideal, std::size_t /*key_columns*/) const override {
    return {.name = name, .type = parse_type(spell_type(ideal), false)};
  }

  std::string retype_statement(const TableName& /*table*/, const SqlColumn& column) override {
    fail(Code::invalid, "SQLite cannot change the type of column '{}'", column.name);
  }

  void load(const TableName& table, std::span<const SqlColumn> columns, const RowFeed& feed) override {
    // OR ABORT overrides a table's own ON CONFLICT clause, which could drop rows.
    Statement insert(*database_,
                     formatted("INSERT OR ABORT INTO {} ({}) VALUES ({})", quoted(table), quoted_list(columns),
                               join(std::vector<std::string>(columns.size(), "?"), ", ")));
    std::int64_t number = 1;
    for (Row row = feed(); !row.empty(); row = feed(), ++number) {
      try {
        insert.bind(row);
        insert.step();
      } catch (const Error& error) {
        throw error.at(formatted("Row {}", number));
      }
    }
  }

  void read(const BoundQuery& query, RowSink& sink) override { read_query(*database_, query, sink); }

 private:
  // Only SQLite's own, as this connection could not name one that an application defines.
  std::string collation_of(const TableName& table, const std::string& column) const {
    const char* name = "";
    sqlite3_table_column_metadata(database_->handle(), "main", table.name.c_str(), column.c_str(), nullptr, &name,
                                  nullptr, nullptr, nullptr);
    const auto lower = to_lower(name != nullptr ? name : "");
    return lower == "nocase" || lower == "rtrim" ? lower : "";
  }

  std::unique_ptr<Database> database_;
};

}  // namespace

std::unique_ptr<SqlSession> session_on(std::unique_ptr<Database> database) {
  return std::make_unique<SqliteSession>(std::move(database));
}

Driver driver(bool writable) {
  return {[writable](const connect::Session& session) -> std::unique_ptr<SqlSession> {
    const Path path = session.connection.get("path");
    if (writable) create_folders(path.parent_path());
    if (!writable && !exists(path)) fail(Code::invalid, "There is no file {}", path.string());
    return at_place(path.string(),
                    [&] { return session_on(std::make_unique<Database>(path, writable, session.stop)); });
  }};
}

connect::Connector connector(std::string type) {
  return {.type = std::move(type),
          .fields = {{"path", connect::ConnectionField::Kind::path, true, "./sales.db", "The database file"}}};
}

}  // namespace tablecast::db::sqlite
