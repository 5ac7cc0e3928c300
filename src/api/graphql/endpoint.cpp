#include "api/graphql/endpoint.h"

#include <charconv>
#include <functional>
#include <string>
#include <variant>

#include "api/graphql/dataset_types.h"
#include "api/graphql/preparation.h"
#include "api/graphql/validation.h"
#include "base/limits.h"
#include "base/log.h"
#include "base/text.h"

namespace tablecast::api::graphql {
namespace {

constexpr std::size_t result_bytes = 2 * limits::page_bytes;  // LIMIT

// {message, locations, extensions: {code}}
Json fault_json(const Fault& fault) {
  Json json = Json::object();
  json["message"] = fault.what();
  for (const auto& [line, column] : fault.places()) json["locations"].push_back({{"line", line}, {"column", column}});
  json["extensions"]["code"] = to_string(fault.code());
  return json;
}

// Writes the reply as it goes. Where a null must replace what has been written, that text is cut off again.
class Execution {
 public:
  Execution(const TypeSystem& system, const Prepared& prepared, const dataset::OpenDataset& dataset)
      : system_(system), prepared_(prepared), dataset_(dataset) {}

  // Runs the root fields one after another, and gives the reply as JSON text. A field that fails becomes an error in
  // the reply. Only a query throws: `too_large` for its reply, or `canceled` once its client has gone.
  std::string run(const std::function<bool()>& is_abandoned) {
    const bool is_query = prepared_.root == system_.root("query");
    data_ = "{";
    for (const auto& step : prepared_.steps) {
      const bool is_first = &step == &prepared_.steps.front();
      if (is_query && !is_first && is_abandoned()) fail(Code::canceled, "The client has gone");
      path_ = {step.selections.front()->key};
      write_key(step, is_first);
      const auto start = data_.size();
      try {
        write_root(step);
      } catch (const Error& overflow) {
        if (is_query) throw;
        path_.resize(1);
        report(step, overflow.at("The change was made, but its result is left out"));
        write_null(start);
      }
    }
    data_ += '}';
    return (errors_.empty() ? "{" : R"({"errors":[)" + errors_ + "],") + R"("data":)" + data_ + "}";
  }

 private:
  // No root field is required, but for two that cannot fail.
  void write_root(const Step& step) {
    const Selection& selection = *step.selections.front();
    if (selection.name == type_name_field) return write_type_name(*prepared_.root);
    Json value;
    try {
      Json arguments = coerce_arguments(system_, selection.arguments, step.field->arguments, selection.name,
                                        selection.place, prepared_.lookup());
      value = step.field->resolve(dataset_, arguments);
    } catch (const std::exception&) {
      const Error error = current_error();
      if (error.code() == Code::internal) log_error(formatted("GraphQL {}: {}", selection.name, error.what()));
      report(step, error);
    }
    write(step, {step.field->type}, value);
  }

  // False if it wrote a null that the type forbids, so that the parent must be null instead.
  bool write(const Step& step, TypeRef type, const Json& value) {
    const auto start = data_.size();
    if (value.is_null()) {
      if (type.is_required()) report(step, {Code::invalid, formatted("'{}' is required, but null", step.field->name)});
    } else if (write_present(step, type, value)) {
      check_size();
      return true;
    }
    write_null(start);
    return !type.is_required();
  }

  bool write_present(const Step& step, TypeRef type, const Json& value) {
    if (type.is_list()) return write_list(step, type.item(), value);
    if (step.type->name == "__Type") {
      return write_object(step, *system_.descriptions.at(value.get_ref<const std::string&>()));
    }
    if (step.type->kind == Type::Kind::object) return write_object(step, value);
    if (is_result_of(*step.type, value)) {
      data_ += to_text(value);
      return true;
    }
    report(step, {Code::invalid, formatted("'{}' holds a value that is no {}", step.field->name, step.type->name)});
    return false;
  }

  bool write_list(const Step& step, TypeRef item, const Json& list) {
    data_ += '[';
    for (std::size_t i = 0; i < list.size(); ++i) {
      if (i > 0) data_ += ',';
      path_.emplace_back(i);
      const bool is_kept = write(step, item, list[i]);
      path_.pop_back();
      if (!is_kept) return false;
    }
    data_ += ']';
    return true;
  }

  bool write_object(const Step& parent, const Json& object) {
    static const Json absent;
    data_ += '{';
    for (const auto& step : parent.steps) {
      write_key(step, &step == &parent.steps.front());
      const Field& field = *step.field;
      if (field.name == type_name_field) {
        write_type_name(*parent.type);
        continue;
      }
      const auto member = object.find(field.member.empty() ? field.name : field.member);
      path_.emplace_back(step.selections.front()->key);
      const bool is_kept = write(step, {field.type}, member == object.end() ? absent : *member);
      path_.pop_back();
      if (!is_kept) return false;
    }
    data_ += '}';
    return true;
  }

  // GraphQL's names need no escaping.
  void write_key(const Step& step, bool is_first) {
    data_.append(is_first ? "\"" : ",\"").append(step.selections.front()->key).append("\":");
  }
  void write_type_name(const Type& type) { data_.append("\"").append(type.name).append("\""); }

  void write_null(std::size_t start) {
    discarded_ += data_.size() - start;
    data_.resize(start);
    data_ += "null";
  }

  void check_size() const {
    if (data_.size() + errors_.size() + discarded_ <= result_bytes) return;
    fail(Code::too_large, "A GraphQL reply may hold {} MiB", result_bytes / limits::mebibyte);
  }

  void report(const Step& step, const Error& error) {
    Json json = fault_json({error, {step.selections.front()->place}});
    for (const auto& part : path_) std::visit([&](auto value) { json["path"].push_back(value); }, part);
    errors_.append(errors_.empty() ? "" : ",").append(to_text(json));
  }

  const TypeSystem& system_;
  const Prepared& prepared_;
  const dataset::OpenDataset& dataset_;
  std::vector<std::variant<std::string_view, std::size_t>> path_;
  std::string data_;
  std::string errors_;
  std::size_t discarded_ = 0;
};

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
  if (request.method != "GET") return request.strict_json();
  Json parameters = Json::object();
  for (const auto& [name, text] : request.query) {
    if (text.empty()) continue;
    const bool is_json = name == "variables" || name == "extensions";
    parameters[name] = is_json ? at_place(name, [&] { return parse_json(text, JsonRules::strict()); }) : Json(text);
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
    return reply(request, 200, Execution(*system, prepared, dataset).run(request.is_abandoned));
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
