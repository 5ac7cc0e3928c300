// The routes of docs/data-api.md, under /data/{project}/{dataset}.

#include <algorithm>
#include <limits>

#include <nlohmann/json.hpp>

#include "api/graphql/endpoint.h"
#include "api/http/object_requests.h"
#include "api/routes/routes.h"
#include "base/encoding.h"
#include "base/exact_numbers.h"
#include "base/text.h"
#include "dataset/service/datasets.h"

namespace tablecast::api {
namespace {

using dataset::OpenDataset;
using Kind = dataset::Action::Kind;

std::optional<std::int64_t> expected_version(const Request& request) {
  const auto version = request.count("version");
  // Taken as absent, a variable that a script left unset would turn the check off.
  if (!version && request.query.contains("version")) fail(Code::invalid, "The parameter 'version' is empty");
  return version;
}

Json act(const OpenDataset& dataset, const Request& request, Kind kind) {
  dataset::Action action{.kind = kind, .schema = request.segment("schema"), .version = expected_version(request)};
  if (kind != Kind::create) action.id = request.segment("id");
  const auto& schema = dataset::find_schema(dataset.schemas, action.schema);
  Json data;
  if (kind != Kind::read && kind != Kind::remove) {
    data = request.strict_json();
    coerce_numbers(data, schema);
    action.data = &JsonObject(data).json();
  } else if (!trim(request.body).empty()) {
    request.json({});
  }
  return perform_one(dataset.objects, action);
}

// For something new, whose place is under the request's path.
Response located(int status, const Request& request, const Json& made) {
  Response response(status, made);
  response.headers.emplace_back("Location", request.path + "/" + percent_encode(JsonObject(made).text("id")));
  return response;
}

Response post_object(const OpenDataset& dataset, const Request& request) {
  return located(201, request, act(dataset, request, Kind::create));
}

template <Kind kind>
Response act_on_object(const OpenDataset& dataset, const Request& request) {
  const Json object = act(dataset, request, kind);
  return kind == Kind::remove ? Response(204, Json()) : Response(object);
}

Response list_objects(const OpenDataset& dataset, const Request& request) {
  return page_json(dataset.objects.query({.schema = request.segment("schema"),
                                          .filter = request.parameter("query").value_or(""),
                                          .sort = sort_keys(request.parameter("sort").value_or("")),
                                          .count = request.count("count"),
                                          .paging = request.parameter("paging")}),
                   rest_words);
}

// The one field of a structured request.
std::string verb_of(const Json& structured) {
  const JsonObject fields(structured);
  fields.allow_only({"read", "create", "update", "delete", "query", "batch"});
  const auto verbs = fields.names();
  if (verbs.size() != 1) fail(Code::invalid, "Give exactly one of read, create, update, delete, query and batch");
  fields.object(verbs.front());
  return verbs.front();
}

dataset::Action read_batch_item(Json& item, const dataset::ObjectSchemas& schemas) {
  const std::string verb = verb_of(item);
  if (verb == "query" || verb == "batch") fail(Code::invalid, "A batch cannot hold a '{}'", verb);
  return read_action(verb, item[verb], schemas);
}

Response post_structured(const OpenDataset& dataset, const Request& request) {
  Json body = request.strict_json();
  const std::string verb = verb_of(body);
  Json& fields = body[verb];
  if (verb == "query") return page_json(dataset.objects.query(read_query(fields, rest_words)), rest_words);
  if (verb != "batch") return perform_one(dataset.objects, read_action(verb, fields, dataset.schemas));
  JsonObject(fields).allow_only({"actions"});
  return perform_batch(dataset, fields["actions"], read_batch_item);
}

Response post_transaction(const OpenDataset& dataset, const Request& request) {
  const Json body = request.strict_json();
  refuse_long_numbers(body);
  return located(202, request, dataset.transactions.start(body));
}

Response get_transaction(const OpenDataset& dataset, const Request& request) {
  return dataset.transactions.report(request.segment("id"));
}

Response refuse_plainly(const Request& /*request*/, const Error& error) { return Response(error); }

// What is left of the event is the operation's own fields.
std::string take_operation(Json& event) {
  std::string operation = to_lower(JsonObject(event).text("operation"));
  event["operation"] = nullptr;
  return operation;
}

// Lambda reads an event's fractions as doubles. One that comes out with more digits than a double is sure to keep may
// have been rounded on the way.
void refuse_rounded_decimals(const JsonObject& event, const dataset::ObjectSchemas& schemas) {
  const auto data = event.optional_object("data");
  if (!data) return;
  for (const auto& property : dataset::find_schema(schemas, event.text("schema")).properties) {
    if (property.kind != dataset::PropertyKind::decimal || !data->has(property.name)) continue;
    const Json& value = data->value(property.name);
    if (!value.is_number_float()) continue;
    const auto text = number_text(value);
    const auto digits = std::ranges::count_if(split(text, "e").front(), [](char c) { return c >= '0' && c <= '9'; });
    if (digits <= std::numeric_limits<double>::digits10) continue;
    fail(Code::invalid, "'{}': Lambda may have rounded the number {}. Send decimals as strings", property.name,
         plain_decimal(text));
  }
}

dataset::Action read_operation(const std::string& operation, Json& event, const dataset::ObjectSchemas& schemas) {
  if (operation == "get") return read_action("read", event, schemas);
  if (operation == "create" || operation == "update" || operation == "delete") {
    refuse_rounded_decimals(JsonObject(event), schemas);
    return read_action(operation, event, schemas);
  }
  if (operation == "list" || operation == "batch") fail(Code::invalid, "A batch cannot hold a '{}'", operation);
  fail(Code::invalid, "'operation' must be get, list, create, update, delete or batch, not '{}'", operation);
}

dataset::Action read_event_item(Json& item, const dataset::ObjectSchemas& schemas) {
  return read_operation(take_operation(item), item, schemas);
}

// An event may name its dataset, though the route has chosen it.
void take_dataset(Json& event, const std::string& name) {
  const auto named = JsonObject(event).optional_object("dataset");
  if (!named) return;
  named->allow_only({"id"});
  if (named->text("id") != name) fail(Code::invalid, "This gateway serves '{}', not '{}'", name, named->text("id"));
  event["dataset"] = nullptr;
}

Json answer_transaction(dataset::Transactions& transactions, const std::string& operation, const JsonObject& event) {
  refuse_long_numbers(event.json());
  if (operation == "create") {
    event.allow_only({"schema", "data"});
    return transactions.start(event.object("data").json());
  }
  if (operation != "get") fail(Code::invalid, "A Transaction takes 'create' and 'get', not '{}'", operation);
  event.allow_only({"schema", "id"});
  return transactions.report(event.text("id"));
}

Json answer_event(const dataset::OpenDataset& dataset, Json& event) {
  const std::string operation = take_operation(event);
  const JsonObject fields(event);
  if (operation == "batch") {
    fields.allow_only({"actions"});
    return perform_batch(dataset, event["actions"], read_event_item);
  }
  if (fields.optional_text("schema") == "Transaction")
    return answer_transaction(dataset.transactions, operation, fields);
  if (operation == "list") return page_json(dataset.objects.query(read_query(event, gateway_words)), gateway_words);
  return perform_one(dataset.objects, read_operation(operation, event, dataset.schemas));
}

// The Lambda gateway: one JSON event in, one JSON result out.
Response answer_lambda(const dataset::OpenDataset& dataset, const Request& request) {
  Json event = request.strict_json();
  take_dataset(event, request.segment("dataset"));
  return Json{{"status", {{"code", 200}}}, {"payload", {{"data", answer_event(dataset, event)}}}};
}

// The usual {code, message} and HTTP status, with the `status` that a caller of the function reads.
Response refuse_lambda(const Request& /*request*/, const Error& error) {
  const int status = http_status(error.code());
  return {status, Json{{"status", {{"code", status}, {"message", error.what()}}},
                       {"code", to_string(error.code())},
                       {"message", error.what()}}};
}

}  // namespace

void add_data_routes(Router& router, dataset::Datasets& datasets) {
  const auto add = [&](std::string_view route, Access access,
                       const std::function<Response(const OpenDataset&, const Request&)>& answer,
                       Response (*refuse)(const Request&, const Error&) = refuse_plainly) {
    router.add(replace_all(route, " ", " /data/{project}/{dataset}"), access, [=, &datasets](const Request& request) {
      try {
        return answer(*datasets.open(request.segment("project"), request.segment("dataset")), request);
      } catch (const std::exception&) {
        return refuse(request, request_error(request));
      }
    });
  };
  add("POST ", Access::write_data, post_structured);
  add("POST /", Access::write_data, post_structured);
  const auto answer_graphql = std::bind_front(&graphql::Endpoint::answer, std::make_shared<graphql::Endpoint>());
  add("POST /_graphql", Access::write_data, answer_graphql, graphql::refuse);
  add("GET /_graphql?query&operationName&variables&extensions", Access::member, answer_graphql, graphql::refuse);
  add("POST /_lambda", Access::write_data, answer_lambda, refuse_lambda);
  add("POST /_transactions", Access::write_data, post_transaction);
  add("GET /_transactions/{id}", Access::write_data, get_transaction);
  add("POST /{schema}", Access::write_data, post_object);
  add("GET /{schema}?query&sort&count&paging", Access::member, list_objects);
  add("GET /{schema}/{id}", Access::member, act_on_object<Kind::read>);
  add("PUT /{schema}/{id}?version", Access::write_data, act_on_object<Kind::put>);
  add("PATCH /{schema}/{id}?version", Access::write_data, act_on_object<Kind::patch>);
  add("DELETE /{schema}/{id}?version", Access::write_data, act_on_object<Kind::remove>);
}

}  // namespace tablecast::api
