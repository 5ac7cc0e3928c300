#include "db/mysql/connector_dialects.h"

#include <algorithm>

#include <mysqld_error.h>

#include "base/text.h"
#include "db/chunk_stream.h"
#include "db/mysql/loader.h"
#include "db/mysql/types.h"

namespace tablecast::db::mysql {
namespace {

// It needs PROCESS. A transaction's id changes at its first write, so it is known by its session and its start.
constexpr std::string_view open_transactions = R"(SELECT CONCAT(trx_mysql_thread_id, ' ', trx_started)
  FROM information_schema.innodb_trx WHERE trx_is_read_only = 0 AND trx_mysql_thread_id <> CONNECTION_ID())";

// Even in strict mode, a SELECT only warns of a value that it has cut short or made null.
std::vector<std::string> changed_values(SqlSession& database) {
  constexpr auto past_a_setting = std::to_array<int>({ER_CUT_VALUE_GROUP_CONCAT, ER_WARN_ALLOWED_PACKET_OVERFLOWED});
  constexpr auto by_the_query =
      std::to_array<int>({ER_TRUNCATED_WRONG_VALUE, ER_DIVISION_BY_ZERO, ER_WRONG_VALUE_FOR_TYPE,
                          ER_WARN_DATA_OUT_OF_RANGE, ER_INVALID_CHARACTER_STRING, ER_DATETIME_FUNCTION_OVERFLOW});
  std::vector<std::string> warnings;
  for (const auto& row : database.select("SHOW WARNINGS")) {
    const auto number = parse_integer(row[1]).value_or(0);
    if (std::ranges::contains(past_a_setting, number)) {
      fail(Code::invalid, "A value is longer than the server's max_allowed_packet. Raise that. The server says: {}",
           row[2]);
    }
    if (warnings.empty() && std::ranges::contains(by_the_query, number)) {
      warnings.push_back(formatted("The server changed a value, or made it null: {}", row[2]));
    }
  }
  return warnings;
}

std::vector<std::string> review(SqlSession& database, const BoundQuery& query, bool shares_snapshot) {
  auto warnings = changed_values(database);
  if (!shares_snapshot) return warnings;
  for (const auto& row : database.select(formatted(R"(SELECT t.table_name, t.engine FROM information_schema.tables AS t
      JOIN information_schema.engines AS e ON e.engine = t.engine
      WHERE t.table_schema = DATABASE() AND LOCATE(t.table_name, {}) > 0 AND e.transactions <> 'YES')",
                                                   database.literal(join(query.pieces, " "))))) {
    warnings.push_back(formatted(
        "The table '{}' uses {}, which has no snapshots, so the queries may see it at different times. Convert it to "
        "InnoDB, or accept that with transactional=False",
        row[0], row[1]));
  }
  return warnings;
}

// InnoDB refuses a table whose longest row could pass 8,126 bytes. The rest is for its header and a staged row's
// extras.
constexpr std::int64_t row_bytes = 7'900;
constexpr std::int64_t long_value_bytes = 41;  // What it counts for a value that may be stored outside its row.

std::int64_t bytes_in_row(const SqlColumn& column, bool is_key) {
  if (column.type.family == Family::decimal) return *column.type.precision / 2 + 2;
  if (!is_string(column) && column.type.family != Family::json) return 8;
  if (column.type.most_characters == INT64_MAX) return is_key ? column.type.most_bytes + 2 : long_value_bytes;
  return column.type.most_characters * character_bytes + 1;
}

class MysqlWriteDialect final : public WriteDialect {
 public:
  using WriteDialect::WriteDialect;

  TableName qualified(const TableName& table) const override {
    const auto name = WriteDialect::qualified(table);
    const TableName lower{to_lower(name.schema), to_lower(name.name)};
    return name != lower && setting("lower_case_table_names") == "1" ? lower : name;
  }

  std::vector<ForeignKey> keys_from(const TableName& child) override {
    return foreign_keys(
        formatted("k.table_schema = {0} AND k.table_name = {1} AND r.constraint_schema = {0} AND r.table_name = {1}",
                  database().literal(child.schema), database().literal(child.name)));
  }

  std::vector<ForeignKey> keys_to(const TableName& parent) override {
    return foreign_keys(formatted("k.referenced_table_schema = {} AND k.referenced_table_name = {}",
                                  database().literal(parent.schema), database().literal(parent.name)));
  }

  Triggers triggers(const TableName& table) override {
    const auto found = database().select(formatted(R"(SELECT
        MAX(action_timing = 'BEFORE' AND event_manipulation <> 'DELETE'), MAX(event_manipulation <> 'UPDATE')
      FROM information_schema.triggers WHERE event_object_schema = {} AND event_object_table = {})",
                                                   database().literal(table.schema), database().literal(table.name)));
    return {.rewrite_rows = found.at(0).at(0) == "1", .see_moves = found[0].at(1) == "1"};
  }

  std::optional<Names> unique_columns(const TableName& table) override {
    const auto columns = database().describe(table).value();
    Names names;
    for (const auto& key : columns.unique_keys) names.append_range(key);
    const auto is_computed = [&](const std::string& name) {
      const auto column = std::ranges::find(columns.columns, name, &SqlColumn::name);
      return column == columns.columns.end() || column->generated;
    };
    return std::ranges::any_of(names, is_computed) ? std::nullopt : std::optional(names);
  }

  // Out of strict mode, InnoDB judges each row by its real size. MySQL lets only administrators choose that.
  void expect_columns(std::size_t count) override {
    constexpr std::size_t always_fit = 100;
    if (count <= always_fit || !is_strict_) return;
    try {
      database().execute("SET SESSION innodb_strict_mode = OFF");
      is_strict_ = false;
    } catch (const SqlError& error) {
      if (error.is_passing()) throw;
    }
  }

  Names fit_new_table(std::vector<SqlColumn>& columns, std::span<const std::size_t> keys,
                      const std::function<std::vector<std::int64_t>()>& longest) override {
    std::int64_t excess = std::ssize(columns) / 8 - row_bytes;
    for (std::size_t i = 0; i < columns.size(); ++i) excess += bytes_in_row(columns[i], std::ranges::contains(keys, i));
    if (excess > 0 && is_strict_) narrow(columns, keys, longest(), excess);
    if (!keys.empty() || (setting("sql_require_primary_key") != "ON" && setting("innodb_force_primary_key") != "ON")) {
      return {};
    }
    return {"tablecast_row_id BIGINT UNSIGNED NOT NULL AUTO_INCREMENT INVISIBLE PRIMARY KEY"};
  }

  void open_scale(SqlColumn& column) const override {
    if (column.type.family == Family::decimal) column.attributes = formatted(" COMMENT '{}'", open_scale_comment);
  }

  // DDL cannot be rolled back, but preparing a statement checks the account's privileges.
  void rehearse(const std::optional<std::string>& creation, const Names& statements) override {
    if (!creation) return WriteDialect::rehearse(creation, statements);
    if (setting("read_only") == "ON") fail(Code::invalid, "The server is read-only");
    const auto prepare = [&](const std::string& statement) {
      database().execute("PREPARE tablecast_rehearsal FROM " + database().literal(statement));
    };
    prepare(*creation);
    for (const auto& statement : statements) {
      try {
        prepare(statement);
      } catch (const SqlError& error) {
        if (error.is_passing() || error.cause() == SqlError::Cause::denied) throw;  // Else it found no table.
      }
    }
  }

  // The key is for sql_require_primary_key.
  std::string create_from(const std::string& query) override {
    auto name = new_name();
    database().execute(
        formatted("CREATE TEMPORARY TABLE {} (tablecast_number BIGINT AUTO_INCREMENT PRIMARY KEY) AS {}", name, query));
    return name;
  }

  bool compares_exactly(const SqlColumn& column) const override {
    return column.type.family != Family::text || column.collation.ends_with("_0900_bin") ||
           column.collation.ends_with("_nopad_bin");
  }

  std::string exact(const std::string& value, const SqlColumn& column) const override {
    const bool is_loose = column.type.family == Family::text || column.type.family == Family::json;
    return is_loose ? formatted("CAST({} AS BINARY)", value) : value;
  }

  std::string differs(const std::string& a, const std::string& b, const SqlColumn& column) const override {
    return formatted("NOT ({} <=> {})", exact(a, column), exact(b, column));
  }

  // Those of tables on which the account has no privilege.
  bool hides_foreign_keys() const override { return true; }

  // The rows whose keys come again go with foreign keys off, and so keep whatever children they have.
  void empty_table(const TableName& table, const Names& key, const RowFeed& staying) override {
    constexpr std::size_t statement_bytes = 8'192;  // With many more keys, the optimizer would scan the table.
    if (!key.empty() && has_rows(table, key)) {
      const auto start = formatted("DELETE FROM {} WHERE ({})", database().quoted(table), database().quoted_list(key));
      ChunkStream chunks(staying, append_insert_row, statement_bytes);
      without_foreign_keys([&] {
        while (const auto chunk = chunks.next()) database().execute(formatted("{} IN ({})", start, chunk->bytes));
      });
    }
    WriteDialect::empty_table(table, key, staying);
  }

  void without_foreign_keys(const std::function<void()>& work) override {
    database().execute("SET SESSION foreign_key_checks = 0");
    const auto restore = [&] { database().execute("SET SESSION foreign_key_checks = 1"); };
    try {
      work();
    } catch (const Error& error) {
      if (error.code() == Code::invalid) restore();  // After any other, the connection is closed.
      throw;
    }
    restore();
  }

  std::string lock_rows() override { return " LOCK IN SHARE MODE"; }

 private:
  // Empty if this server has no such setting.
  std::string setting(std::string_view name) const {
    const auto found = database().select(formatted("SHOW VARIABLES LIKE '{}'", name));
    return found.empty() ? "" : found[0].at(1);
  }

  bool has_rows(const TableName& table, const Names& keys) const {
    try {
      const auto query = formatted("SELECT {} FROM {} LIMIT 1", database().quoted_list(keys), database().quoted(table));
      return !database().select(query).empty();
    } catch (const SqlError& error) {
      if (error.cause() != SqlError::Cause::denied) throw;
      fail(Code::invalid,
           "{}. A replace reads the table's keys, so that rows which stay keep their children. Grant SELECT on it",
           error.what());
    }
  }

  // Gives columns of short text the widest VARCHAR that makes the row fit, and only as many as that takes.
  static void narrow(std::vector<SqlColumn>& columns, std::span<const std::size_t> keys,
                     const std::vector<std::int64_t>& longest, std::int64_t excess) {
    for (std::int64_t width = (long_value_bytes - 2) / character_bytes; width > 0; --width) {
      const auto saving = long_value_bytes - (width * character_bytes + 1);
      std::vector<std::size_t> short_ones;
      for (std::size_t i = 0; i < columns.size(); ++i) {
        const bool is_text = columns[i].type.family == Family::text;
        if (is_text && longest[i] <= width && !std::ranges::contains(keys, i)) short_ones.push_back(i);
      }
      const auto needed = (excess + saving - 1) / saving;
      if (std::ssize(short_ones) < needed) continue;
      std::ranges::stable_sort(short_ones, {}, [&](std::size_t i) { return longest[i]; });
      for (const auto i : std::span(short_ones).first(needed))
        columns[i].type = parse_type(formatted("varchar({})", width));
      return;
    }
  }

  std::vector<ForeignKey> foreign_keys(const std::string& condition) const {
    return parse_foreign_keys(database().select(formatted(R"(SELECT k.constraint_name, k.table_schema, k.table_name,
        k.column_name, k.referenced_table_schema, k.referenced_table_name, k.referenced_column_name, r.delete_rule,
        r.update_rule
      FROM information_schema.key_column_usage AS k JOIN information_schema.referential_constraints AS r
        ON r.constraint_schema = k.table_schema AND r.table_name = k.table_name AND r.constraint_name = k.constraint_name
      WHERE k.referenced_table_name IS NOT NULL AND {} ORDER BY 2, 3, 1, k.ordinal_position)",
                                                          condition)));
  }

  bool is_strict_ = true;
};

}  // namespace

SourceDialect source_dialect() {
  return {
      .syntax = {.backslash_escapes = true, .backtick_quotes = true, .hash_comments = true, .dashes_need_space = true},
      .set_up = "SET group_concat_max_len = @@max_allowed_packet",  // By default it stops at 1,024 bytes.
      .cursor = {.list_transactions = open_transactions,
                 .begin_dirty_read = {"SET TRANSACTION ISOLATION LEVEL READ UNCOMMITTED",
                                      "START TRANSACTION READ ONLY"},
                 .is_no_time = "= 0"},
      .review = review};
}

std::unique_ptr<WriteDialect> write_dialect(SqlSession& database) {
  return std::make_unique<MysqlWriteDialect>(database);
}

}  // namespace tablecast::db::mysql
