#include "base/json.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"

namespace tablecast {
namespace {

const Json& expect(const Json* value, bool matches, std::string_view name, std::string_view kind) {
  if (!matches) fail(Code::invalid, "'{}' must be {}, not {}", name, kind, value->type_name());
  return *value;
}

}  // namespace

std::string to_text(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

JsonObject::JsonObject(const Json& value) : value_(&value) {
  if (!value.is_object()) fail(Code::invalid, "Expected an object, not {}", value.type_name());
}

void JsonObject::allow_only(std::initializer_list<std::string_view> allowed) const {
  for (const auto& name : names()) {
    if (!std::ranges::contains(allowed, name)) {
      fail(Code::invalid, "'{}' is not supported{}", name, suggestion(name, {allowed.begin(), allowed.end()}));
    }
  }
}

std::vector<std::string> JsonObject::names() const {
  std::vector<std::string> present;
  for (const auto& [name, field] : value_->items()) {
    if (!field.is_null()) present.push_back(name);
  }
  return present;
}

bool JsonObject::has(std::string_view name) const {
  const auto found = value_->find(name);
  return found != value_->end() && !found->is_null();
}

const Json& JsonObject::value(std::string_view name) const {
  if (!has(name)) fail(Code::invalid, "'{}' is required", name);
  return *value_->find(name);
}

std::string JsonObject::text(std::string_view name) const {
  const Json& field = value(name);
  return expect(&field, field.is_string(), name, "text").get<std::string>();
}

std::optional<std::string> JsonObject::optional_text(std::string_view name) const {
  return has(name) ? std::optional(text(name)) : std::nullopt;
}

std::optional<std::int64_t> JsonObject::optional_integer(std::string_view name) const {
  if (!has(name)) return std::nullopt;
  const Json& field = value(name);
  const bool fits = field.is_number_unsigned() ? field.get<std::uint64_t>() <= INT64_MAX : field.is_number_integer();
  return expect(&field, fits, name, "a 64-bit whole number").get<std::int64_t>();
}

std::optional<double> JsonObject::optional_number(std::string_view name) const {
  if (!has(name)) return std::nullopt;
  const Json& field = value(name);
  return expect(&field, field.is_number(), name, "a number").get<double>();
}

bool JsonObject::flag(std::string_view name, bool if_absent) const {
  if (!has(name)) return if_absent;
  const Json& field = value(name);
  return expect(&field, field.is_boolean(), name, "true or false").get<bool>();
}

JsonObject JsonObject::object(std::string_view name) const {
  const Json& field = value(name);
  return JsonObject(expect(&field, field.is_object(), name, "an object"));
}

std::optional<JsonObject> JsonObject::optional_object(std::string_view name) const {
  return has(name) ? std::optional(object(name)) : std::nullopt;
}

std::vector<std::string> JsonObject::texts(std::string_view name) const {
  std::vector<std::string> items;
  if (!has(name)) return items;
  const Json& list = value(name);
  for (const Json& item : expect(&list, list.is_array(), name, "a list")) {
    items.push_back(expect(&item, item.is_string(), name, "a list of text").get<std::string>());
  }
  return items;
}

std::vector<JsonObject> JsonObject::objects(std::string_view name) const {
  std::vector<JsonObject> items;
  if (!has(name)) return items;
  const Json& list = value(name);
  for (const Json& item : expect(&list, list.is_array(), name, "a list")) {
    items.emplace_back(expect(&item, item.is_object(), name, "a list of objects"));
  }
  return items;
}

}  // namespace tablecast
