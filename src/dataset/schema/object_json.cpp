#include "dataset/schema/object_json.h"

#include <nlohmann/json.hpp>

#include "base/encoding.h"
#include "base/error.h"
#include "base/exact_numbers.h"
#include "dataset/schema/object_value.h"
#include "value/convert.h"
#include "value/value_text.h"

namespace tablecast::dataset {

namespace {

Json field_json(const Value& value) {
  if (value.is_null()) return nullptr;
  if (const auto* text = value.as<Text>()) return text->text;
  if (const auto* integer = value.as<Integer>()) return static_cast<std::int64_t>(integer->number);
  if (const auto* number = value.as<double>()) return *number;
  if (const auto* flag = value.as<bool>()) return *flag;
  if (const auto* binary = value.as<Bytes>()) return to_base64(binary->bytes);
  std::string text;
  append_text(text, value);
  return text;
}

// Direct SQL can store JSON that is too deep for us, or has too large a number. That is shown as its text.
Json embedded_json(std::string_view text) {
  try {
    return parse_json(text, {.inexact_number = double_unless_beyond});
  } catch (const Error&) {
    return text;
  }
}

std::string_view expected_json(PropertyKind kind) {
  switch (kind) {
    case PropertyKind::integer: return "an integer";
    case PropertyKind::number: return "a number";
    case PropertyKind::decimal: return "a decimal, as a string or a number";
    case PropertyKind::boolean: return "true or false";
    case PropertyKind::date: return "a date, as a string such as \"2026-01-30\"";
    case PropertyKind::datetime: return "a datetime, as a string such as \"2026-01-30T12:34:56Z\"";
    case PropertyKind::binary: return "binary, as a string in base64";
    default: return "a string";
  }
}

Value number_value(const Property& field, const Json& json) {
  if (field.kind == PropertyKind::number) return json.get<double>();
  if (json.is_number_unsigned()) return Integer{json.get<std::uint64_t>()};
  if (json.is_number_integer()) return Integer{json.get<std::int64_t>()};
  return json.get<double>();
}

Value given_value(const Property& field, const Json& json, Arena& arena) {
  if (json.is_null()) return Null{};
  if (field.kind == PropertyKind::json) return Text{arena.new_text() = to_text(json)};
  const bool is_machine_number = field.kind == PropertyKind::integer || field.kind == PropertyKind::number;
  const bool is_boolean = field.kind == PropertyKind::boolean;
  if (json.is_number() && (is_machine_number || field.kind == PropertyKind::decimal)) return number_value(field, json);
  if (json.is_boolean() && is_boolean) return json.get<bool>();
  if (json.is_string() && !is_machine_number && !is_boolean) return Text{json.get_ref<const std::string&>()};
  fail(Code::invalid, "'{}' must be {}, not a JSON {}", field.name, expected_json(field.kind), json.type_name());
}

}  // namespace

Json object_json(const ObjectSchema& schema, Row row) {
  auto object = Json::object();
  // The names are known to differ, which spares a search for each.
  Json::object_t::Container& fields = object.get_ref<Json::object_t&>();
  fields.reserve(row.size());
  fields.emplace_back("id", field_json(row[0]));
  for (const auto& property : schema.properties) {
    const auto& value = row[fields.size()];
    const bool is_json = property.kind == PropertyKind::json && !value.is_null();
    fields.emplace_back(property.name, is_json ? embedded_json(value.as<Text>()->text) : field_json(value));
  }
  for (const char* name : {"version", "created", "updated"}) fields.emplace_back(name, field_json(row[fields.size()]));
  return object;
}

Value value_from_json(const Property& field, const Json& json, Arena& arena) {
  return checked_value(field, given_value(field, json, arena), arena);
}

}  // namespace tablecast::dataset
