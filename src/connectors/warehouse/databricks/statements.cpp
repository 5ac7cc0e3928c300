#include "connectors/warehouse/databricks/statements.h"

#include <algorithm>
#include <array>

#include <nlohmann/json.hpp>

#include "base/encoding.h"
#include "base/retry.h"

namespace tablecast::connect::databricks {
namespace {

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

sql::TextRows rows_of(Workspace& workspace, const Json& statement) {
  if (statement.value(Json::json_pointer("/manifest/truncated"), false)) {
    fail(Code::unavailable, "Databricks sent only a part of a result");
  }
  sql::TextRows rows;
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

}  // namespace

sql::TextRows run_statement(Workspace& workspace, const std::string& statement, Effect effect) {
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

}  // namespace tablecast::connect::databricks
