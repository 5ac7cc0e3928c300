// Each table is written by one statement, which may run a second time, even at once with the first:
//
// - An append is a COPY INTO, for which the table itself remembers the files that it has loaded.
// - A merge, a sync or a replacement leaves the same rows each time. A copy that starts after its delivery has ended
// could undo
//   a later one, so it checks the ledger first. Delta fails one that started earlier and commits after another writer.
#include "connectors/warehouse/databricks/databricks.h"

#include <algorithm>
#include <map>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "connectors/warehouse/databricks/statements.h"
#include "connectors/warehouse/databricks/types.h"
#include "connectors/warehouse/databricks/volume.h"

namespace tablecast::connect {
namespace databricks {
namespace {

using sql::Family;
using warehouse::StagedRows;
using warehouse::TablePath;
using warehouse::Write;

class Databricks final : public warehouse::Warehouse {
 public:
  explicit Databricks(const Session& session) : workspace_(session) {}

  std::string summary() override {
    workspace_.require_schema_and_volume();
    const auto& settings = workspace_.settings();
    return formatted("Databricks: {} can run statements, and sees the schema '{}.{}' and the volume '{}'",
                     select("SELECT current_user()").at(0).at(0), settings.catalog, settings.schema,
                     settings.volume.shown());
  }

  TablePath resolve(TablePath table) const override { return workspace_.settings().resolve(std::move(table)); }

  std::string quoted(std::string_view name) const override {
    if (name.contains("${")) fail(Code::invalid, "'{}': Databricks would read ${{ in a name as a variable", name);
    return formatted("`{}`", replace_all(name, "`", "``"));
  }

  // Two literals in a row are one, and that keeps a variable from being seen.
  std::string literal(std::string_view text) const override {
    return formatted("'{}'", replace_all(replace_all(replace_all(text, "\\", "\\\\"), "'", "\\'"), "${", "$' '{"));
  }

  std::int64_t execute(const std::string& statement) override {
    const auto counts = run_statement(workspace_, statement, Effect::writes);
    return counts.empty() || counts[0].empty() ? 0 : parse_integer(counts[0][0]).value_or(0);
  }
  sql::TextRows select(const std::string& query) override { return run_statement(workspace_, query, Effect::reads); }

  std::optional<sql::TableInfo> describe(const TablePath& table) override {
    const auto description = workspace_.describe(table);
    if (!description) return std::nullopt;
    identities_[table.shown()] = identity_columns(JsonObject(*description));
    return table_info(JsonObject(*description));
  }
  sql::SqlColumn new_column(const std::string& name, const sql::SqlType& ideal) const override {
    return {name, type_to_create(ideal)};
  }
  // Without these, no column's name could hold a space, and none could be widened or added as TIMESTAMP_NTZ later.
  std::string_view table_options() const override {
    return " USING DELTA TBLPROPERTIES ('delta.columnMapping.mode' = 'name', 'delta.enableTypeWidening' = 'true', "
           "'delta.feature.timestampNtz' = 'supported')";
  }
  std::string_view exact_collation() const override { return "UTF8_BINARY"; }
  std::string collated(const std::string& text, const std::string& collation) const override {
    return formatted("({} COLLATE {})", text, collation.empty() ? exact_collation() : collation);
  }
  bool can_widen(const sql::SqlType& from, const sql::SqlType& to) const override { return is_widening(from, to); }
  std::string retype_statement(const TablePath& table, const sql::SqlColumn& column) const override {
    return formatted("ALTER TABLE {} ALTER COLUMN {} TYPE {}", quoted_path(table), quoted(column.name),
                     column.type.name);
  }

  ColumnType staged_type(const sql::SqlType& type) const override {
    if (type.family == Family::other) fail(Code::invalid, "Its type, {}, is not supported", type.name);
    // Whether Parquet's zoneless timestamps are read as such depends on a setting.
    return type.family == Family::timestamp && !type.zoned ? ColumnType{TypeKind::string}
                                                           : Warehouse::staged_type(type);
  }
  std::string from_staged(const std::string& staged, const sql::SqlType& type) const override {
    if (type.family == Family::json) return formatted("parse_json({})", staged);
    // As the table holds it, or a key would not find its row.
    if (type.padded) return formatted("rpad({}, {}, ' ')", staged, type.most_characters);
    return type.family == Family::text ? staged : formatted("CAST({} AS {})", staged, type.name);
  }
  // Any other mode would move dates before 1582 to the Julian calendar.
  std::string staged_source(const StagedRows& staged) const override {
    return formatted("read_files({}, format => 'parquet', datetimeRebaseMode => 'CORRECTED')", folder_of(staged));
  }

  void stage(const StagedRows& staged) override { upload_files(workspace_, staged); }
  void unstage(const std::string& name) override { remove_files(workspace_, name); }

  std::vector<std::string> statements(const Write& write) const override {
    const auto table = quoted_path(write.table);
    if (write.staged) check_identities(write);
    if (write.kind == Write::Kind::append) return {copy_statement(write)};
    if (!write.staged) return {formatted("DELETE FROM {} WHERE {}", table, write.is_due)};
    // It must fail, since an overwrite with no rows would empty the table.
    const auto source = formatted("(SELECT * FROM {} WHERE assert_true({}, 'This delivery has ended') IS NULL)",
                                  staged_source(*write.staged), write.is_due);
    if (write.kind == Write::Kind::merge) return {merge_statement(write, source)};
    if (write.kind == Write::Kind::sync) {
      return {merge_statement(write, source) + " WHEN NOT MATCHED BY SOURCE THEN DELETE"};
    }
    return {formatted("INSERT OVERWRITE TABLE {} ({}) {}", table, column_list(write), staged_select(write, source))};
  }

 private:
  void check_identities(const Write& write) const {
    const auto found = identities_.find(write.table.shown());
    if (found == identities_.end()) return;
    for (const auto& [name, takes_values] : found->second) {
      const std::size_t column = std::ranges::find(write.columns, name, &sql::SqlColumn::name) - write.columns.begin();
      if (column == write.columns.size()) continue;
      if (!takes_values) {
        fail(Code::invalid,
             "Table '{}': Column '{}' is GENERATED ALWAYS AS IDENTITY, and Databricks takes no values for it. Leave it "
             "out of the frame, or create the table with GENERATED BY DEFAULT",
             write.table.shown(), name);
      }
      if (write.keys.empty() || std::ranges::contains(write.keys, column)) continue;
      fail(Code::invalid,
           "Table '{}': Column '{}' is an identity, which Databricks cannot update. Make it a key, or leave it out of "
           "the frame",
           write.table.shown(), name);
    }
  }

  std::string folder_of(const StagedRows& staged) const {
    return literal(staging_folder(workspace_.settings(), staged.name));
  }

  std::string copy_statement(const Write& write) const {
    std::vector<std::string> values(write.columns.size());
    for (std::size_t i = 0; i < values.size(); ++i) {
      const auto& column = write.columns[i];
      values[i] = formatted("{} AS {}", from_staged(formatted("c{}", i), column.type), quoted(column.name));
    }
    return formatted(
        "COPY INTO {} FROM (SELECT {} FROM {}) FILEFORMAT = PARQUET FORMAT_OPTIONS ('datetimeRebaseMode' = "
        "'CORRECTED')",
        quoted_path(write.table), join(values, ", "), folder_of(*write.staged));
  }

  Workspace workspace_;
  std::map<std::string, Identities> identities_;  // Of each table that has been described.
};

}  // namespace
}  // namespace databricks

Connector databricks_destination() {
  return warehouse::as_destination(
      {.type = "databricks:DatabricksDest",
       .fields = databricks::Settings::fields(),
       .validate = [](const Connection& connection) { const databricks::Settings settings(connection); }},
      {.has_transactions = false,
       .open = [](const Session& session) { return std::make_unique<databricks::Databricks>(session); }});
}

}  // namespace tablecast::connect
