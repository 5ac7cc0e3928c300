#include "dataset/objects/call.h"

#include <algorithm>
#include <array>

#include <nlohmann/json.hpp>
#include <sodium.h>

#include "base/encoding.h"
#include "base/limits.h"
#include "base/text.h"
#include "dataset/schema/object_json.h"
#include "dataset/schema/object_value.h"
#include "value/value_text.h"

namespace tablecast::dataset {

using namespace db;

namespace {

// Version 7, which starts with the time: new objects then go to the end of the index, and share its pages.
std::string new_uuid() {
  std::array<char, 16> bytes;
  randombytes_buf(bytes.data(), bytes.size());
  const auto millis = now().time_since_epoch().count() / 1'000;
  for (int i = 0; i < 6; ++i) bytes.at(i) = static_cast<char>(millis >> (40 - 8 * i));
  bytes[6] = static_cast<char>((bytes[6] & 0x0F) | 0x70);
  bytes[8] = static_cast<char>((bytes[8] & 0x3F) | 0x80);
  auto text = to_hex({bytes.data(), bytes.size()});
  for (const std::size_t at : {20, 16, 12, 8}) text.insert(at, 1, '-');
  return text;
}

std::optional<std::string> id_of(const Action& action, const Json* data, Arena& arena) {
  const Property field{.name = "id"};
  auto id = action.id;
  if (id) checked_value(field, Text{*id}, arena);
  if (!data) return id;
  const auto inner = data->find("id");
  if (inner == data->end() || inner->is_null()) return id;
  const auto given = value_from_json(field, *inner, arena);
  if (id && given.as<Text>()->text != *id) {
    fail(Code::invalid, "'id' is {} in the data, but the request is for {}", shown(given), shown(Text{*id}));
  }
  return std::string(given.as<Text>()->text);
}

[[noreturn]] void refuse_unknown(const ObjectSchema& schema, const std::string& name) {
  constexpr std::size_t longest_shown = 100;
  std::vector<std::string> names;
  for (const auto& property : schema.properties) names.push_back(property.name);
  const auto start = name.substr(0, longest_shown);
  fail(Code::invalid, "{} has no property '{}'{}", schema.name, start, suggestion(start, names));
}

void read_properties(const ObjectSchema& schema, const Json* data, Step& step, Arena& arena) {
  const auto& properties = schema.properties;
  step.properties.resize(properties.size());
  if (data) {
    for (const auto& [name, json] : data->get_ref<const Json::object_t&>()) {
      const auto property = std::ranges::find(properties, name, &Property::name);
      if (property != properties.end()) {
        step.properties[property - properties.begin()] = value_from_json(*property, json, arena);
      } else if (name != "id" && name != "version" && name != "created" && name != "updated") {
        // Those four pass, so that an object can be fetched, changed and sent back.
        refuse_unknown(schema, name);
      }
    }
  }
  if (step.action->kind == Action::Kind::patch) return;
  for (std::size_t i = 0; i < properties.size(); ++i) {
    if (!step.properties[i]) step.properties[i] = checked_value(properties[i], Null{}, arena);
  }
}

Step step_of(const ObjectSchemas& schemas, const Action& action, Arena& arena) {
  const auto& schema = find_schema(schemas, action.schema);
  const auto* data = action.data && !action.data->is_null() ? action.data : nullptr;
  if (data && !data->is_object()) fail(Code::invalid, "An object's data is a JSON object, not {}", data->type_name());
  const bool creates = action.kind == Action::Kind::create;
  if (creates && action.version) fail(Code::invalid, "An object that is being created has no 'version' to match");
  const auto id = id_of(action, data, arena);
  if (!id && !creates) fail(Code::invalid, "'id' is required");

  Step step{&action, static_cast<std::size_t>(&schema - schemas.data()), id ? *id : new_uuid(), !id};
  if (action.kind != Action::Kind::read && action.kind != Action::Kind::remove) {
    read_properties(schema, data, step, arena);
  }
  return step;
}

}  // namespace

Call::Call(const ObjectSchemas& schemas, const std::vector<Action>& actions) {
  if (actions.size() > limits::batch_actions) {
    fail(Code::too_large, "A batch has at most {} actions, and this has {}", limits::batch_actions, actions.size());
  }
  for (const auto& action : actions) {
    try {
      steps.push_back(step_of(schemas, action, arena));
    } catch (const Error& error) {
      throw labeled(error, action);
    }
  }
}

bool Call::writes() const {
  return std::ranges::any_of(steps, [](const Step& step) { return step.action->kind != Action::Kind::read; });
}

Error labeled(const Error& error, const Action& action) {
  return action.label.empty() ? error : error.at(action.label);
}

}  // namespace tablecast::dataset
