#include "connectors/warehouse/snowflake/snowflake.h"

#include "base/text.h"
#include "connectors/warehouse/snowflake/s3_stage.h"
#include "connectors/warehouse/warehouse.h"
#include "db/frame_rows.h"
#include "db/snowflake/bound_rows.h"
#include "db/snowflake/syntax.h"
#include "db/snowflake/types.h"

namespace tablecast::connect {
namespace snowflake {
namespace {

using sql::Family;
using warehouse::StagedRows;
using warehouse::TablePath;

// Rows are staged as text in a transient table, since a temporary one would end with its request.
class Snowflake final : public warehouse::Warehouse {
 public:
  explicit Snowflake(const Session& session) : session_(session), client_(session) {}

  std::string summary() override {
    const auto summary = client_.summary();
    return has_stage() ? formatted("{}. {} can be written", summary, s3_stage().url()) : summary;
  }

  TablePath resolve(TablePath table) const override { return client_.account().resolve(std::move(table)); }
  std::string quoted(std::string_view name) const override { return quoted_name(name); }
  std::string literal(std::string_view text) const override { return text_literal(text); }

  std::int64_t execute(const std::string& statement) override { return client_.execute(statement); }
  sql::TextRows select(const std::string& query) override { return client_.select(query); }
  void transact(std::span<const warehouse::Step> steps) override {
    std::vector<Step> own;
    for (const auto& step : steps) own.push_back({step.statement, step.must_change_rows ? "> 0" : ""});
    client_.transact(own);
  }

  std::optional<sql::TableInfo> describe(const TablePath& table) override {
    return describe_table(client_, quoted_path(table));
  }
  sql::SqlColumn new_column(const std::string& name, const sql::SqlType& ideal) const override {
    return column_to_create(name, ideal);
  }
  bool can_widen(const sql::SqlType& from, const sql::SqlType& to) const override {
    return from.family == to.family &&
           (from.family == Family::text || (from.family == Family::decimal && from.scale == to.scale));
  }
  std::string retype_statement(const TablePath& table, const sql::SqlColumn& column) const override {
    const auto statement = Warehouse::retype_statement(table, column);
    return column.collation.empty() ? statement : statement + " COLLATE " + literal(column.collation);
  }

  ColumnType staged_type(const sql::SqlType& /*type*/) const override { return {TypeKind::string}; }
  std::string from_staged(const std::string& staged, const sql::SqlType& type) const override {
    return from_text(staged, type);
  }
  std::string staged_source(const StagedRows& staged) const override { return staging_table(staged.name); }

  void stage(const StagedRows& staged) override {
    const auto table = staging_table(staged.name);
    std::vector<sql::SqlColumn> columns;
    std::vector<std::string> definitions;
    for (const auto& [name, type] : staged.rows.schema) {
      columns.push_back(column_to_create(name, sql::ideal_type(type)));
      definitions.push_back(name + (type.kind == TypeKind::string ? " VARCHAR(134217728)" : " BOOLEAN"));
    }
    // A schema's default collation would clash with the table's own in a merge.
    execute(formatted("CREATE TRANSIENT TABLE {} ({}) DATA_RETENTION_TIME_IN_DAYS = 0 DEFAULT_DDL_COLLATION = ''",
                      table, join(definitions, ", ")));
    if (has_stage()) {
      s3_stage().load(staged.name, staged.rows, table);
    } else {
      sql::FrameRows rows(staged.rows, session_.stop);
      insert_bound_rows(client_, table, columns, [&] { return rows.next(); });
    }
    // COPY is content to find no files, as when `stage_endpoint` leads to another bucket.
    const auto count = select("SELECT COUNT(*) FROM " + table).at(0).at(0);
    if (parse_integer(count) == staged.rows.rows) return;
    fail(Code::unavailable, "Snowflake staged {} of the {} that were sent", count, counted(staged.rows.rows, "row"));
  }

  void unstage(const std::string& name) override {
    execute("DROP TABLE IF EXISTS " + staging_table(name));
    if (has_stage()) s3_stage().remove(name);
  }

 private:
  std::string staging_table(const std::string& name) const { return quoted_path(resolve({.name = folded(name)})); }
  bool has_stage() const { return session_.connection.find("stage").has_value(); }
  const S3Stage& s3_stage() { return stage_ ? *stage_ : stage_.emplace(session_, client_); }

  const Session& session_;
  Client client_;
  std::optional<S3Stage> stage_;
};

}  // namespace
}  // namespace snowflake

Connector snowflake_destination() {
  auto fields = snowflake::account_fields();
  for (auto& field : snowflake::S3Stage::fields()) fields.push_back(std::move(field));
  const auto validate = [](const Connection& connection) {
    const snowflake::Account account(connection);
    snowflake::S3Stage::validate(connection);
  };
  return warehouse::as_destination(
      {.type = "snowflake:SnowflakeDest", .fields = std::move(fields), .validate = validate},
      {.fold = snowflake::folded,
       .open = [](const Session& session) { return std::make_unique<snowflake::Snowflake>(session); }});
}

}  // namespace tablecast::connect
