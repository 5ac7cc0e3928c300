#include "api/graphql/endpoint.h"

#include <charconv>

#include "api/graphql/dataset_types.h"
#include "api/graphql/execution.h"
#include "api/graphql/validation.h"
#include "api/http/strict_json.h"
#include "base/text.h"

namespace tablecast::api::graphql {
namespace {

constexpr std::string_view plain_json = "application/json";
constexpr std::string_view graphql_json = "application/graphql-response+json";

enum class Accepts {
  neither,
  anything,
  plain,  // By name. Such a client reads the errors of a well-formed request only from a 200.
  graphql,
};

std::string media_type(std::string_view header) { return to_lower(trim(split(header, ";").front())); }

double quality(std::string_view entry) {
  double value = 1;
  for (auto parameter : split(entry, ";")) {
    parameter = trim(parameter);
    if (parameter.starts_with("q=")) std::from_chars(parameter.begin() + 2, parameter.end(), value);
  }
  return value;
}

Accepts accepted(const Request& request) {
  const std::string header = request.header("Accept").value_or("");
  if (header.empty()) return Accepts::anything;
  std::pair best(0.0, Accepts::neither);
  for (const auto entry : split(header, ",")) {
    const std::string type = media_type(entry);
    if (quality(entry) <= 0) continue;
    if (type == graphql_json) best = std::max(best, {quality(entry), Accepts::graphql});
    if (type == plain_json) best = std::max(best, {quality(entry), Accepts::plain});
    if (type == "*/*" || type == "application/*") best = std::max(best, {quality(entry), Accepts::anything});
  }
  return best.second;
}

Response reply(const Request& request, int status, std::string body) {
  Response response(formatted("{}; charset=utf-8", accepted(request) == Accepts::graphql ? graphql_json : plain_json),
                    std::move(body), nullptr);
  response.status = status;
  return response;
}

Response reply_with_faults(const Request& request, int status, const std::vector<Fault>& faults) {
  Json json = Json::object();
  for (const auto& fault : faults) json["errors"].push_back(fault_json(fault));
  // Only these are not bound to be GraphQL responses, which may have no other fields.
  if (status != 200 && accepted(request) != Accepts::graphql) {
    json["code"] = to_string(faults.front().code());
    json["message"] = faults.front().what();
  }
  return reply(request, status, to_text(json));
}

Response refuse_as(const Request& request, int status, const std::string& message) {
  return reply_with_faults(request, status, {Fault({Code::invalid, message}, {})});
}

// For a well-formed request that cannot be executed.
Response refuse_document(const Request& request, const std::vector<Fault>& faults) {
  const Code code = faults.front().code();
  const bool is_told_in_body = code == Code::invalid && accepted(request) == Accepts::plain;
  return reply_with_faults(request, is_told_in_body ? 200 : http_status(code), faults);
}

// What curl and urllib send unless told otherwise is let through, as the other routes do.
bool has_json_body(const Request& request) {
  const std::string type = media_type(request.header("Content-Type").value_or(""));
  return type.empty() || type == plain_json || type == "application/x-www-form-urlencoded";
}

Json read_parameters(const Request& request) {
  if (request.method != "GET") return parse_strict_json(request.body);
  Json parameters = Json::object();
  for (const auto& [name, text] : request.query) {
    if (text.empty()) continue;
    const bool is_json = name == "variables" || name == "extensions";
    parameters[name] = is_json ? at_place(name, [&] { return parse_strict_json(text); }) : Json(text);
  }
  return parameters;
}

}  // namespace

Response Endpoint::answer(const dataset::OpenDataset& dataset, const Request& request) {
  if (accepted(request) == Accepts::neither) {
    return refuse_as(request, 406, formatted("Accept {} or {}", graphql_json, plain_json));
  }
  if (request.method != "GET" && !has_json_body(request)) {
    return refuse_as(request, 415, formatted("The body must be {}", plain_json));
  }
  Json parameters = read_parameters(request);
  const JsonObject fields(parameters);
  fields.allow_only({"query", "operationName", "variables", "extensions"});
  const std::string text = fields.text("query");
  auto name = fields.optional_text("operationName");
  if (name == "") name.reset();
  fields.optional_object("variables");
  fields.optional_object("extensions");  // The protocol has a server pass over those that it does not know.

  const auto system = types_of(dataset.schemas);
  try {
    const Document document = parse_document(text);
    if (const auto faults = validate(*system, document); !faults.empty()) return refuse_document(request, faults);
    const Operation& operation = choose_operation(document, name);
    if (operation.kind != "query" && request.method == "GET") {
      Response refusal = refuse_as(request, 405, "A mutation must be sent with POST");
      refusal.headers.emplace_back("Allow", "POST");
      return refusal;
    }
    const Prepared prepared = prepare(*system, document, operation, std::move(parameters["variables"]));
    return reply(request, 200, execute(*system, prepared, dataset, request.is_abandoned));
  } catch (const Fault& fault) {
    return refuse_document(request, {fault});
  } catch (const Error& error) {
    return refuse_document(request, {Fault(error, {})});
  }
}

std::shared_ptr<const TypeSystem> Endpoint::types_of(const dataset::ObjectSchemas& schemas) {
  constexpr std::size_t kept = 64;
  const Lock lock(mutex_);
  for (const auto& [known, system] : recent_) {
    if (known == schemas) return system;
  }
  recent_.emplace_front(schemas, std::make_shared<const TypeSystem>(dataset_types(schemas)));
  if (recent_.size() > kept) recent_.pop_back();
  return recent_.front().second;
}

Response refuse(const Request& request, const Error& error) {
  return reply_with_faults(request, http_status(error.code()), {Fault(error, {})});
}

}  // namespace tablecast::api::graphql
