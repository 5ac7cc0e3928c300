// Each table is written by one statement, which may run a second time, even at once with the first:
//
// - An append is a COPY INTO, for which the table itself remembers the files that it has loaded.
// - A merge, a sync or a replacement leaves the same rows each time. A copy that starts after its delivery has ended
// could undo
//   a later one, so it checks the ledger first. Delta fails one that started earlier and commits after another writer.
#include "connectors/warehouse/databricks/databricks.h"

#include <algorithm>
#include <array>
#include <map>
#include <string>

#include <nlohmann/json.hpp>

#include "base/encoding.h"
#include "base/retry.h"
#include "base/text.h"
#include "connectors/warehouse/databricks/types.h"
#include "connectors/warehouse/databricks/workspace.h"
#include "connectors/warehouse/warehouse.h"

namespace tablecast::connect {
namespace databricks {
namespace {

using db::Family;
using db::TablePath;
using warehouse::StagedRows;
using warehouse::Write;

// The Statement Execution API. It has no idempotency key, so a statement that writes is sent again only after the
// service has said that it did nothing.

enum class Effect { reads, writes };

using namespace std::chrono_literals;

constexpr int tries_after_conflicts = 8;  // LIMIT
constexpr std::string_view statements_path = "/api/2.0/sql/statements";

std::string state_of(const Json& statement) { return JsonObject(statement).object("status").text("state"); }

std::string path_of(const Json& statement) {
  return formatted("{}/{}", statements_path, percent_encode(JsonObject(statement).text("statement_id")));
}

// It does not wait in the request, so that its id is known at once and it can be canceled.
Json submit(Workspace& workspace, const std::string& statement, Effect effect) {
  const auto body =
      to_text({{"statement", statement}, {"warehouse_id", workspace.settings().warehouse_id}, {"wait_timeout", "0s"}});
  return workspace.json_of(workspace.send({.method = "POST", .url = std::string(statements_path), .body = body},
                                          {.is_safe = effect == Effect::reads}));
}

Json await(Workspace& workspace, Json statement) {
  const auto path = path_of(statement);
  Retry polls({.first = 20ms, .longest = 2s, .growth = 1.5}, workspace.stop());
  try {
    while (state_of(statement) == "PENDING" || state_of(statement) == "RUNNING") {
      polls.wait();
      statement = workspace.json_of(workspace.send({.url = path}));
    }
    return statement;
  } catch (const Error& error) {
    if (error.code() != Code::canceled) {
      fail(Code::unavailable, "The outcome of a statement is not known: {}", error.what());
    }
    workspace.send_and_forget({.method = "POST", .url = path + "/cancel"});
    throw;
  }
}

db::TextRows rows_of(Workspace& workspace, const Json& statement) {
  if (statement.value(Json::json_pointer("/manifest/truncated"), false)) {
    fail(Code::unavailable, "Databricks sent only a part of a result");
  }
  db::TextRows rows;
  for (Json chunk = statement.value("result", Json()); chunk.is_object();) {
    for (const auto& row : chunk["data_array"]) {
      auto& cells = rows.emplace_back();
      for (const auto& cell : row) cells.push_back(cell.is_string() ? cell.get<std::string>() : "");
    }
    const auto next = JsonObject(chunk).optional_integer("next_chunk_index");
    if (!next) break;
    chunk = workspace.json_of(workspace.send({.url = formatted("{}/result/chunks/{}", path_of(statement), *next)}));
  }
  return rows;
}

// Another writer committed first, and this statement changed nothing.
bool is_conflict(std::string_view message) {
  constexpr auto classes =
      std::to_array<std::string_view>({"[DELTA_CONCURRENT_", "[DELTA_METADATA_CHANGED", "[DELTA_PROTOCOL_CHANGED",
                                       "[COPY_INTO_DUPLICATED_FILES_", "[COPY_INTO_NON_BLIND_APPEND_"});
  return std::ranges::any_of(classes, [&](std::string_view name) { return message.contains(name); });
}

// Any other failure, such as a lost cluster, may have come after the commit.
bool is_refusal(std::string_view code, std::string_view sql_state) {
  // Faults of the connection, the system or the engine come as BAD_REQUEST too.
  constexpr auto fault_classes = std::to_array<std::string_view>({"08", "40", "58", "XX"});
  if (std::ranges::contains(fault_classes, sql_state.substr(0, 2))) return false;
  return code == "BAD_REQUEST" || code == "NOT_FOUND" || code == "ALREADY_EXISTS" || code == "UNAUTHENTICATED";
}

// Waits for the statement, and returns its rows. One that writes has a row of counts, or none.
db::TextRows run_statement(Workspace& workspace, const std::string& statement, Effect effect) {
  Retry retry({.first = 250ms, .longest = 10s, .growth = 1.5, .tries = tries_after_conflicts}, workspace.stop());
  for (;;) {
    const Json ended = await(workspace, submit(workspace, statement, effect));
    const auto state = state_of(ended);
    if (state == "SUCCEEDED") return rows_of(workspace, ended);
    const auto status = JsonObject(ended).object("status");
    const auto error = status.optional_object("error");
    if (state != "FAILED" || !error)
      fail(Code::unavailable, "Databricks ended a statement as {}, with no result", state);
    const auto code = error->optional_text("error_code").value_or("UNKNOWN");
    const auto message = error->optional_text("message").value_or("The statement failed");
    if (!is_conflict(message) || !retry.wait()) {
      const bool is_refused = !is_conflict(message) && is_refusal(code, status.optional_text("sql_state").value_or(""));
      fail(is_refused ? Code::invalid : Code::unavailable, "Databricks: {} ({})", message, code);
    }
  }
}

// Staged files, in a folder of the connection's volume for each name.

std::string file_url(const std::string& path) { return "/api/2.0/fs/files" + percent_encode(path, "/"); }
std::string folder_url(const std::string& path) { return "/api/2.0/fs/directories" + percent_encode(path, "/"); }

std::vector<std::string> file_names(Workspace& workspace, const std::string& folder) {
  std::vector<std::string> names;
  for (std::string query;;) {
    const auto reply = workspace.send({.url = folder_url(folder) + query});
    if (reply.status == 404) return names;
    const Json json = workspace.json_of(reply);
    const JsonObject page(json);
    for (const auto& entry : page.objects("contents")) names.push_back(entry.text("name"));
    const auto next = page.optional_text("next_page_token").value_or("");
    if (next.empty()) return names;
    query = "?page_token=" + percent_encode(next);
  }
}

void remove(Workspace& workspace, const std::string& url) {
  const auto reply = workspace.send({.method = "DELETE", .url = url});
  if (reply.status != 404) workspace.check(reply);
}

// As SQL names it: "/Volumes/<catalog>/<schema>/<volume>/<name>".
std::string staging_folder(const Settings& settings, const std::string& name) {
  const auto& volume = settings.volume;
  return formatted("/Volumes/{}/{}/{}/{}", volume.catalog, volume.schema, volume.name, name);
}

void upload_files(Workspace& workspace, const warehouse::StagedRows& staged) {
  const auto folder = staging_folder(workspace.settings(), staged.name);
  workspace.check(workspace.send({.method = "PUT", .url = folder_url(folder)}));
  int part = 0;
  for (const auto& file : staged.rows.files()) {
    const warehouse::MappedFile content(file);
    workspace.check(workspace.send({.method = "PUT",
                                    .url = file_url(formatted("{}/{}.parquet", folder, part++)) + "?overwrite=true",
                                    .headers = {{"content-type", "application/octet-stream"}},
                                    .body = content.bytes()}));
  }
}

// The folder need not exist.
void remove_files(Workspace& workspace, const std::string& name) {
  const auto folder = staging_folder(workspace.settings(), name);
  for (const auto& file : file_names(workspace, folder)) remove(workspace, file_url(formatted("{}/{}", folder, file)));
  remove(workspace, folder_url(folder));
}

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
  db::TextRows select(const std::string& query) override { return run_statement(workspace_, query, Effect::reads); }

  std::optional<db::TableInfo> describe(const TablePath& table) override {
    const auto description = workspace_.describe(table);
    if (!description) return std::nullopt;
    identities_[table.shown()] = identity_columns(JsonObject(*description));
    return table_info(JsonObject(*description));
  }
  db::SqlColumn new_column(const std::string& name, const db::SqlType& ideal) const override {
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
  bool can_widen(const db::SqlType& from, const db::SqlType& to) const override { return is_widening(from, to); }
  std::string retype_statement(const TablePath& table, const db::SqlColumn& column) const override {
    return formatted("ALTER TABLE {} ALTER COLUMN {} TYPE {}", quoted_path(table), quoted(column.name),
                     column.type.name);
  }

  ColumnType staged_type(const db::SqlType& type) const override {
    if (type.family == Family::other) fail(Code::invalid, "Its type, {}, is not supported", type.name);
    // Whether Parquet's zoneless timestamps are read as such depends on a setting.
    return type.family == Family::timestamp && !type.zoned ? ColumnType{TypeKind::string}
                                                           : Warehouse::staged_type(type);
  }
  std::string from_staged(const std::string& staged, const db::SqlType& type) const override {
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
      const std::size_t column = std::ranges::find(write.columns, name, &db::SqlColumn::name) - write.columns.begin();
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
