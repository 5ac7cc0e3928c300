#include "api/http/object_numbers.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/error.h"

namespace tablecast::api {
namespace {

void settle(Json& value, dataset::PropertyKind kind) {
  if (kind == dataset::PropertyKind::decimal && (value.is_number_float() || is_long_number(value))) {
    value = plain_decimal(number_text(value));
  } else if (kind == dataset::PropertyKind::number && (value.is_number_integer() || is_long_number(value))) {
    value = nearest_double(number_text(value));
  }
  refuse_long_numbers(value);
}

}  // namespace

void settle_numbers(Json& data, const dataset::ObjectSchema& schema) {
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
