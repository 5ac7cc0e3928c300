#include <nlohmann/json.hpp>

#include "api/routes/routes.h"
#include "engine/reading/sql_query.h"

namespace tablecast::api {
namespace {

// The status has been sent by the time a later row fails, so the error becomes the last line.
engine::Chunks ending_in_any_error(engine::Chunks lines) {
  return [lines = std::move(lines)]() mutable -> std::optional<std::string> {
    try {
      return lines ? lines() : std::nullopt;
    } catch (const std::exception&) {
      lines = nullptr;
      return Response(current_error()).body + "\n";
    }
  };
}

Response post_query(const Scope& scope) {
  const Json body = scope.request.json({"query", "collection", "table", "at", "offset", "len", "format"});
  const JsonObject fields(body);
  const auto format = fields.optional_text("format").value_or("jsonl");
  if (format != "jsonl" && format != "parquet")
    fail(Code::invalid, "'format' must be jsonl or parquet, not '{}'", format);
  auto answer = engine::answer_query(scope.engine, *scope.topology, scope.project,
                                     {.text = fields.text("query"),
                                      .collection = fields.optional_text("collection"),
                                      .table = fields.optional_text("table"),
                                      .at = fields.optional_text("at").transform(parse_moment),
                                      .offset = count_field(fields, "offset").value_or(0),
                                      .length = count_field(fields, "len"),
                                      .is_abandoned = scope.request.is_abandoned,
                                      .as_parquet = format == "parquet"});
  if (format == "parquet") return {"application/vnd.apache.parquet", "", std::move(answer.rows)};
  return {"application/jsonl", to_text(schema_json(answer.schema)) + "\n", ending_in_any_error(std::move(answer.rows))};
}

}  // namespace

Timestamp parse_moment(const std::string& text) {
  const auto time = parse_timestamp(text);
  if (!time) fail(Code::invalid, "'{}' is not a time. Write it as 2026-01-30T17:34:56Z, or 2026-01-30", text);
  return *time;
}

void add_sql_routes(Router& router, engine::Engine& engine) {
  add_project_route(router, engine, "POST /sql", Access::read, post_query);
}

}  // namespace tablecast::api
