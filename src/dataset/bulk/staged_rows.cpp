#include "dataset/bulk/staged_rows.h"

#include "base/text.h"
#include "dataset/bulk/file_objects.h"
#include "db/table_plan.h"
#include "formats/text_encoding.h"

namespace tablecast::dataset::bulk {
namespace {

using namespace connect::sql;
using Syntax = Dialect::Syntax;

NextObject objects_of(const Action& action, const connect::Session& session, const connect::InputFile& file,
                      GivenObject& object) {
  if (action.format == connect::FileFormat::parquet) return parquet_objects(session, file, object);
  const auto text = at_place(file.name, [&] { return connect::as_utf8(session, file, action.encoding); });
  return action.format == connect::FileFormat::csv ? csv_objects(session, text, object) : json_objects(text, object);
}

// Beside each row's values is `n`, its number.
class Staging {
 public:
  Staging(Link& link, const std::string& name, const StagingOrder& order)
      : database_(link.sql()),
        table_options_(link.temporary_table_options()),
        syntax_(database_.dialect().syntax),
        order_(order),
        object_(order.schema, order.action.operation),
        width_(object_.fields().size()),
        is_patch_(order.action.operation == Operation::patch),
        is_given_(width_),
        staged_{.table = name, .slot = order.table.slot, .operation = order.action.operation} {}

  StagedRows run() {
    create();
    // SQLite would commit each row by itself. A transaction on temporary tables locks nothing else.
    if (syntax_ == Syntax::sqlite) database_.execute("BEGIN");
    for (const auto& file : order_.files) order_.folder.read(file, [&](const auto& input) { load(input); });
    if (syntax_ == Syntax::sqlite) database_.execute("COMMIT");
    for (std::size_t field = 1; field < width_; ++field) {
      if (is_given_[field]) staged_.given.push_back(field);
    }
    // MySQL has its index already, and PostgreSQL joins by hashing.
    if (syntax_ == Syntax::sqlite) database_.execute(formatted("CREATE INDEX {0}_ids ON {0} (v0, n)", staged_.table));
    if (syntax_ == Syntax::postgres) database_.execute(formatted("ANALYZE {} (v0, n)", staged_.table));
    staged_.ids = is_ascending_ ? staged_.read : count_ids();
    if (staged_.ids < staged_.read) fold_repeats();
    return staged_;
  }

 private:
  void create() {
    for (std::size_t field = 0; field < width_; ++field) {
      columns_.emplace_back(order_.table.columns[field]).name = StagedRows::value_of(field);
    }
    for (std::size_t field = 1; is_patch_ && field < width_; ++field) {
      columns_.push_back(database_.new_column(StagedRows::flag_of(field), integer_type(16, true), 0));
    }
    columns_.push_back(database_.new_column("n", integer_type(64, true), 0));
    std::vector<std::string> definitions;
    for (const auto& column : columns_) definitions.push_back(column_definition(database_, column));
    if (syntax_ == Syntax::mysql) definitions.emplace_back("PRIMARY KEY (v0, n)");
    database_.execute(
        formatted("CREATE TEMPORARY TABLE {} ({}){}", staged_.table, join(definitions, ", "), table_options_));
  }

  void load(const connect::InputFile& file) {
    if (std::filesystem::is_empty(file.path)) {
      if (staged_.operation != Operation::merge) return;
      fail(Code::invalid, "{} has no bytes, as after a failed export, so MERGE will not go by it", file.name);
    }
    const auto next = objects_of(order_.action, order_.folder.session(), file, object_);
    std::vector<Value> row(columns_.size());
    database_.load({.name = staged_.table}, columns_, [&]() -> Row {
      if (!next()) return {};
      for (std::size_t field = 0; field < width_; ++field) {
        row[field] = order_.table.stored(field, object_.values()[field]);
        if (object_.has(field)) is_given_[field] = 1;
        if (is_patch_ && field > 0) row[width_ + field - 1] = Integer{object_.has(field) ? 1 : 0};
      }
      row.back() = Integer{++staged_.read};
      if (is_ascending_) follow(row.front().as<Text>()->text);
      return row;
    });
  }

  // Ids that only rise cannot repeat, which spares a search. Shorter ones come first, as numbers do.
  void follow(std::string_view id) {
    is_ascending_ = id.size() == last_id_.size() ? id > last_id_ : id.size() > last_id_.size();
    last_id_ = id;
  }

  std::int64_t count_ids() {
    const auto query = formatted("SELECT COUNT(*) FROM (SELECT 1 AS one FROM {} GROUP BY v0) AS ids", staged_.table);
    return *parse_integer(database_.select(query).at(0).at(0));
  }

  void fold_repeats() {
    if (is_patch_) {
      for (const auto field : staged_.given) spread_last_value(field);
    }
    pick(staged_.operation == Operation::insert_ignore ? "MIN" : "MAX", "");
    database_.execute(formatted(
        "DELETE FROM {0} WHERE NOT EXISTS (SELECT 1 FROM tablecast_picked AS p WHERE p.n = {0}.n)", staged_.table));
    drop("tablecast_picked");
  }

  // Gives each row the last value that any with its id has. MySQL cannot join a temporary table to itself.
  void spread_last_value(std::size_t field) {
    const auto value = StagedRows::value_of(field);
    const auto flag = StagedRows::flag_of(field);
    pick("MAX", formatted("WHERE {} = 1", flag));
    database_.execute(formatted("CREATE TEMPORARY TABLE tablecast_last ({}, {}, PRIMARY KEY (v0)){}",
                                column_definition(database_, columns_[0]),
                                column_definition(database_, columns_[field]), table_options_));
    database_.execute(
        formatted("INSERT INTO tablecast_last SELECT s.v0, s.{} FROM {} AS s JOIN tablecast_picked AS p ON p.n = s.n",
                  value, staged_.table));
    database_.execute(
        update_from(database_, staged_.table, "tablecast_last", "t.v0 = s.v0", {{value, "s." + value}, {flag, "1"}}));
    drop("tablecast_last");
    drop("tablecast_picked");
  }

  // The number of one row for each id.
  void pick(std::string_view extreme, std::string_view condition) {
    database_.execute("CREATE TEMPORARY TABLE tablecast_picked (n BIGINT PRIMARY KEY)");
    database_.execute(formatted("INSERT INTO tablecast_picked SELECT {}(n) FROM {} {} GROUP BY v0", extreme,
                                staged_.table, condition));
  }

  void drop(std::string_view name) {
    database_.execute(formatted("DROP {}TABLE {}", syntax_ == Syntax::mysql ? "TEMPORARY " : "", name));
  }

  SqlSession& database_;
  std::string_view table_options_;
  Syntax syntax_;
  const StagingOrder& order_;
  GivenObject object_;
  std::size_t width_;
  bool is_patch_;
  std::vector<char> is_given_;
  StagedRows staged_;
  std::vector<SqlColumn> columns_;
  std::string last_id_;
  bool is_ascending_ = true;
};

}  // namespace

StagedRows stage_rows(Link& link, const std::string& name, const StagingOrder& order) {
  return Staging(link, name, order).run();
}

std::string update_from(const SqlSession& database, const std::string& target, const std::string& source,
                        const std::string& match, const Assignments& assignments) {
  const bool is_mysql = database.dialect().syntax == Syntax::mysql;
  std::vector<std::string> parts;
  for (const auto& [column, value] : assignments)
    parts.push_back(formatted("{}{} = {}", is_mysql ? "t." : "", column, value));
  return is_mysql ? formatted("UPDATE {} AS s JOIN {} AS t ON {} SET {}", source, target, match, join(parts, ", "))
                  : formatted("UPDATE {} AS t SET {} FROM {} AS s WHERE {}", target, join(parts, ", "), source, match);
}

}  // namespace tablecast::dataset::bulk
