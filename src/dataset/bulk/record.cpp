#include "dataset/bulk/record.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/enum_names.h"
#include "base/limits.h"
#include "formats/text_encoding.h"

namespace tablecast::dataset::bulk {
namespace {

constexpr std::size_t most_uri_bytes = 4'096;  // LIMIT

constexpr EnumNames<Operation, 6> operations{
    "known operation. Use UPSERT, INSERT_IGNORE, PATCH, DELETE, MERGE or EXPORT",
    {"UPSERT", "INSERT_IGNORE", "PATCH", "DELETE", "MERGE", "EXPORT"}};
constexpr EnumNames<formats::FileFormat, 3> formats{"known format. Use JSON, CSV or PARQUET",
                                                    {"CSV", "JSON", "PARQUET"}};

constexpr std::array count_names{std::pair{"read", &Counts::read}, std::pair{"created", &Counts::created},
                                 std::pair{"updated", &Counts::updated}, std::pair{"deleted", &Counts::deleted},
                                 std::pair{"exported", &Counts::exported}};

void check_encoding_of(const Action& action) {
  if (action.is_export()) fail(Code::invalid, "It is not supported for EXPORT, which writes UTF-8");
  if (action.format == formats::FileFormat::parquet) fail(Code::invalid, "It is not supported for PARQUET");
  if (formats::is_lossy_encoding(*action.encoding)) {
    fail(Code::invalid, "{} is not supported, since it could change an id. Name the files' own encoding",
         *action.encoding);
  }
  formats::check_encoding(*action.encoding);
}

constexpr std::size_t most_context_bytes = 65'536;  // LIMIT

constexpr EnumNames<Status, 3> statuses{"status", {"RUNNING", "SUCCESS", "FAILURE"}};

Json error_json(const Record& record) {
  if (!record.error) return nullptr;
  return {{"code", to_string(record.error->code())}, {"message", record.error->what()}};
}

Record parse_given(const JsonObject& json) {
  Record record{.context = json.has("context") ? to_text(json.value("context")) : "null"};
  const auto actions = json.objects("actions");
  if (actions.empty()) fail(Code::invalid, "'actions' must hold at least one action");
  if (actions.size() > limits::transaction_actions) {
    fail(Code::too_large, "A transaction has at most {} actions", limits::transaction_actions);
  }
  for (const auto& action : actions) {
    at_place(formatted("Action {}", record.actions.size() + 1),
             [&] { record.actions.push_back(parse_action(action)); });
  }
  return record;
}

// What the mark and the report share.
Json common_json(const Record& record) {
  Json actions;
  for (const auto& action : record.actions) actions.push_back(to_json(action));
  return {{"id", record.id},
          {"status", statuses.name(record.status)},
          {"context", parse_json(record.context)},
          {"started", format_timestamp(record.started)},
          {"completed", record.completed ? Json(format_timestamp(*record.completed)) : Json()},
          {"actions", actions},
          {"error", error_json(record)}};
}

}  // namespace

Action parse_action(const JsonObject& json) {
  json.allow_only({"operation", "locationUri", "format", "encoding"});
  Action action{operations.parse(json.text("operation")), json.text("locationUri"), formats.parse(json.text("format")),
                json.optional_text("encoding")};
  if (action.uri.size() > most_uri_bytes) fail(Code::too_large, "'locationUri' has at most {} bytes", most_uri_bytes);
  if (action.encoding) at_place("'encoding'", [&] { check_encoding_of(action); });
  return action;
}

Json to_json(const Action& action) {
  Json json{{"operation", operations.name(action.operation)},
            {"locationUri", action.uri},
            {"format", formats.name(action.format)}};
  if (action.encoding) json["encoding"] = *action.encoding;
  return json;
}

Counts& Counts::operator+=(const Counts& other) {
  for (const auto& [name, count] : count_names) this->*count += other.*count;
  return *this;
}

Counts parse_counts(const JsonObject& json) {
  Counts counts;
  for (const auto& [name, count] : count_names) counts.*count = json.optional_integer(name).value_or(0);
  return counts;
}

Json to_json(const Counts& counts) {
  Json json;
  for (const auto& [name, count] : count_names) json[name] = counts.*count;
  return json;
}

bool Record::only_exports() const { return std::ranges::all_of(actions, &Action::is_export); }

Record parse_request(const Json& request) {
  const JsonObject json(request);
  json.allow_only({"actions", "context"});
  auto record = parse_given(json);
  if (record.context.size() > most_context_bytes) {
    fail(Code::too_large, "A transaction's context has at most {} bytes", most_context_bytes);
  }
  return record;
}

std::string to_mark(const Record& record) {
  auto json = common_json(record);
  json["number"] = record.number;
  json["attempts"] = record.attempts;
  if (record.outcome) {
    for (const auto& counts : record.outcome->counts) json["counts"].push_back(to_json(counts));
    for (const auto& [action, file] : record.outcome->files) {
      json["files"].push_back({{"action", action}, {"path", file.path}, {"ticket", file.ticket}});
    }
  }
  return to_text(json);
}

Record from_mark(const std::string& mark) {
  const auto parsed = parse_json(mark);
  const JsonObject json(parsed);
  auto record = parse_given(json);
  record.id = json.text("id");
  record.number = *json.optional_integer("number");
  record.status = statuses.parse(json.text("status"));
  record.started = *parse_timestamp(json.text("started"));
  if (json.has("completed")) record.completed = parse_timestamp(json.text("completed"));
  record.attempts = *json.optional_integer("attempts");
  if (json.has("counts")) {
    auto& outcome = record.outcome.emplace();
    for (const auto& counts : json.objects("counts")) outcome.counts.push_back(parse_counts(counts));
    for (const auto& file : json.objects("files")) {
      outcome.files.push_back(
          {static_cast<std::size_t>(*file.optional_integer("action")), {file.text("path"), file.text("ticket")}});
    }
  }
  if (const auto error = json.optional_object("error")) {
    record.error.emplace(parse_code(error->text("code")), error->text("message"));
  }
  return record;
}

Json report_of(const Record& record) {
  auto json = common_json(record);
  if (record.status != Status::success) return json;
  Counts total;
  for (std::size_t action = 0; action < record.actions.size(); ++action) {
    json["actions"][action]["counts"] = to_json(record.outcome->counts[action]);
    total += record.outcome->counts[action];
  }
  json["counts"] = to_json(total);
  return json;
}

std::string event_body(const Record& record, const std::string& dataset) {
  Json body{{"id", record.id}, {"datasetId", dataset}, {"context", parse_json(record.context)}};
  if (record.status != Status::running) {
    body["status"] = statuses.name(record.status);
    body["error"] = error_json(record);
  }
  return to_text(body);
}

}  // namespace tablecast::dataset::bulk
