#include "api/routes/lambda_gateway.h"

#include <algorithm>
#include <limits>

#include <nlohmann/json.hpp>

#include "api/http/object_requests.h"
#include "api/http/strict_json.h"
#include "base/exact_numbers.h"
#include "base/text.h"

namespace tablecast::api {
namespace {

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

dataset::Action read_batch_item(Json& item, const dataset::ObjectSchemas& schemas) {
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
    return perform_batch(dataset, event["actions"], read_batch_item);
  }
  if (fields.optional_text("schema") == "Transaction")
    return answer_transaction(dataset.transactions, operation, fields);
  if (operation == "list") return page_json(dataset.objects.query(read_query(event, gateway_words)), gateway_words);
  return perform_one(dataset.objects, read_operation(operation, event, dataset.schemas));
}

}  // namespace

Response answer_lambda(const dataset::OpenDataset& dataset, const Request& request) {
  Json event = parse_strict_json(request.body);
  take_dataset(event, request.segment("dataset"));
  return Json{{"status", {{"code", 200}}}, {"payload", {{"data", answer_event(dataset, event)}}}};
}

Response refuse_lambda(const Request& /*request*/, const Error& error) {
  const int status = http_status(error.code());
  return {status, Json{{"status", {{"code", status}, {"message", error.what()}}},
                       {"code", to_string(error.code())},
                       {"message", error.what()}}};
}

}  // namespace tablecast::api
