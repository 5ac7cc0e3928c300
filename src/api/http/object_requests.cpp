#include "api/http/object_requests.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/exact_numbers.h"
#include "base/limits.h"
#include "base/text.h"

namespace tablecast::api {
namespace {

using Kind = dataset::Action::Kind;

Kind update_kind(const JsonObject& fields) {
  const std::string mode = fields.optional_text("mode").value_or("merge");
  if (to_lower(mode) == "merge") return Kind::patch;
  if (to_lower(mode) == "replace") return Kind::replace;
  if (to_lower(mode) == "create") return Kind::put;
  fail(Code::invalid, "'mode' must be MERGE, REPLACE or CREATE, not '{}'", mode);
}

Kind kind_of(std::string_view verb, const JsonObject& fields) {
  if (verb == "read") {
    fields.allow_only({"schema", "id"});
    return Kind::read;
  }
  if (verb == "create") {
    fields.allow_only({"schema", "id", "data"});
    return Kind::create;
  }
  if (verb == "update") {
    fields.allow_only({"schema", "id", "data", "mode", "version"});
    return update_kind(fields);
  }
  fields.allow_only({"schema", "id", "version"});
  return Kind::remove;
}

void settle(Json& value, dataset::PropertyKind kind) {
  if (kind == dataset::PropertyKind::decimal && (value.is_number_float() || is_long_number(value))) {
    value = plain_decimal(number_text(value));
  } else if (kind == dataset::PropertyKind::number && (value.is_number_integer() || is_long_number(value))) {
    value = nearest_double(number_text(value));
  }
  refuse_long_numbers(value);
}

}  // namespace

dataset::Action read_action(std::string_view verb, Json& fields, const dataset::ObjectSchemas& schemas) {
  const JsonObject given(fields);
  dataset::Action action{.kind = kind_of(verb, given), .schema = given.text("schema")};
  const auto& schema = dataset::find_schema(schemas, action.schema);
  if (action.kind != Kind::read && action.kind != Kind::remove) {
    given.object("data");
    coerce_numbers(fields["data"], schema);
    action.data = &given.value("data");
  }
  refuse_long_numbers(fields);
  action.id = action.data == nullptr ? given.text("id") : given.optional_text("id");
  action.version = given.optional_integer("version");
  return action;
}

Json perform_one(dataset::Objects& objects, const dataset::Action& action) {
  Json object = std::move(objects.perform({action}).front());
  if (object.is_null()) fail(Code::not_found, "There is no {} with the id '{}'", action.schema, action.id.value_or(""));
  return object;
}

Json perform_batch(const dataset::OpenDataset& dataset, Json& actions,
                   dataset::Action (*read)(Json& item, const dataset::ObjectSchemas& schemas)) {
  if (!actions.is_structured()) fail(Code::invalid, "'actions' must be an object that names each action, or a list");
  if (actions.size() > limits::batch_actions) {
    fail(Code::too_large, "A batch may hold {} actions", limits::batch_actions);
  }
  std::vector<dataset::Action> batch;
  for (const auto& item : actions.items()) {
    const auto label = formatted("Action '{}'", item.key());
    batch.push_back(at_place(label, [&] { return read(item.value(), dataset.schemas); }));
    batch.back().label = label;
  }
  auto objects = dataset.objects.perform(batch);
  auto next = objects.begin();
  for (Json& item : actions) item = std::move(*next++);
  return std::move(actions);
}

std::vector<std::string> sort_keys(std::string_view text) {
  std::vector<std::string> keys;
  if (text.empty()) return keys;
  for (const auto key : split(text, ",")) keys.emplace_back(trim(key));
  return keys;
}

dataset::ObjectQuery read_query(const Json& fields, const QueryWords& words) {
  const JsonObject given(fields);
  given.allow_only({"schema", words.filter, "sort", words.count, words.paging});
  refuse_long_numbers(fields);
  const bool is_one_text = given.has("sort") && given.value("sort").is_string();
  return {.schema = given.text("schema"),
          .filter = given.optional_text(words.filter).value_or(""),
          .sort = is_one_text ? sort_keys(given.text("sort")) : given.texts("sort"),
          .count = given.optional_integer(words.count),
          .paging = given.optional_text(words.paging)};
}

Json page_json(dataset::ObjectPage page, const QueryWords& words) {
  // The items come last, as an object that grows copies what it holds.
  Json json{{"items", nullptr}, {words.paging, page.paging ? Json(*page.paging) : Json()}};
  json["items"] = std::move(page.items);
  return json;
}

void coerce_numbers(Json& data, const dataset::ObjectSchema& schema) {
  if (!data.is_object()) return refuse_long_numbers(data);
  for (auto& [name, value] : data.get_ref<Json::object_t&>()) {
    if (!value.is_number() && !value.is_structured() && !is_long_number(value)) continue;
    const auto property = std::ranges::find(schema.properties, name, &dataset::Property::name);
    try {
      settle(value, property == schema.properties.end() ? dataset::PropertyKind::json : property->kind);
    } catch (const Error& error) {
      throw error.at(formatted("'{}'", name));
    }
  }
}

}  // namespace tablecast::api
