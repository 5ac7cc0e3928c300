#include "api/graphql/coercion.h"

#include <cmath>
#include <optional>
#include <set>

#include <nlohmann/json.hpp>

#include "base/exact_numbers.h"
#include "base/text.h"

namespace tablecast::api::graphql {
namespace {

using Kind = Literal::Kind;

// JSON does not tell 2.0 from 2.
std::optional<std::int64_t> whole_number(const Json& value) {
  constexpr double exact_below = 0x1p53;
  if (value.is_number_unsigned() && value.get<std::uint64_t>() > INT64_MAX) return std::nullopt;
  if (value.is_number_integer()) return value.get<std::int64_t>();
  if (!value.is_number_float()) return std::nullopt;
  const auto number = value.get<double>();
  if (std::trunc(number) != number || std::abs(number) >= exact_below) return std::nullopt;
  return static_cast<std::int64_t>(number);
}

bool is_int32(std::optional<std::int64_t> number) { return number && std::in_range<std::int32_t>(*number); }

// Changes `value` only if it is accepted.
bool accept_scalar(Scalar scalar, Json& value) {
  const bool is_number = value.is_number() || is_long_number(value);
  auto whole = whole_number(value);
  switch (scalar) {
    case Scalar::int32:
      if (is_int32(whole)) value = *whole;
      return is_int32(whole);
    case Scalar::int64:
      if (value.is_string()) whole = parse_integer(value.get_ref<const std::string&>());
      if (whole) value = *whole;
      return whole.has_value();
    case Scalar::id:
      if (whole) value = *whole;
      if (is_number && number_text(value).find_first_of(".eE") == std::string::npos) value = number_text(value);
      return value.is_string();
    case Scalar::floating: return is_number;
    case Scalar::decimal: return is_number || value.is_string();
    case Scalar::string: return value.is_string();
    case Scalar::boolean: return value.is_boolean();
    case Scalar::json: break;
  }
  return true;
}

bool is_value_of(const Type& enumeration, const Json& value) {
  return value.is_string() && std::ranges::contains(enumeration.values, value.get_ref<const std::string&>());
}

std::string mismatch(const Type& type, std::string_view found) {
  constexpr std::size_t shown = 60;
  const auto choices = type.values.empty() ? "" : formatted(" ({})", join(type.values, ", "));
  return formatted("Expected a value of type {}{}, not {}{}", type.name, choices, found.substr(0, shown),
                   found.size() > shown ? "..." : "");
}

std::string shown(const Json& value) {
  if (value.is_structured()) return value.is_array() ? "a list" : "an object";
  return is_long_number(value) ? number_text(value) : to_text(value);
}

std::string shown(const Literal& literal) {
  if (literal.kind == Kind::list) return "a list";
  if (literal.kind == Kind::object) return "an object";
  return literal.kind == Kind::string ? to_text(literal.text) : literal.text;
}

std::string not_an_input(std::string_view owner, const std::vector<Input>& inputs, std::string_view name) {
  return formatted("{} does not take '{}'{}", owner, name, suggestion(name, names_of(inputs)));
}

void check_unique(const std::vector<Argument>& given) {
  std::set<std::string_view> seen;
  for (const auto& argument : given) {
    if (!seen.insert(argument.name).second) reject(argument.place, "'{}' is given twice", argument.name);
  }
}

// A literal as the JSON that it looks like.
Json untyped(const Literal& literal, const VariableLookup& lookup) {
  switch (literal.kind) {
    case Kind::null: break;
    case Kind::variable:
      if (const Json* value = lookup(literal, {})) return *value;
      break;
    case Kind::integer:
    case Kind::fraction: return exact_number(literal.text);
    case Kind::boolean: return literal.text == "true";
    case Kind::string: return literal.text;
    case Kind::enumerated:
      reject(literal.place, "Expected a value, not the word {}. Put a string in quotes", literal.text);
    case Kind::list: {
      Json list = Json::array();
      for (const auto& item : literal.items) list.push_back(untyped(item, lookup));
      return list;
    }
    case Kind::object: {
      check_unique(literal.fields);
      Json::object_t object;
      object.reserve(literal.fields.size());
      for (const auto& [place, name, value] : literal.fields) {
        if (value.kind != Kind::variable || lookup(value, {}) != nullptr)
          object.emplace_back(name, untyped(value, lookup));
      }
      return object;
    }
  }
  return nullptr;
}

Json coerce_named(const TypeSystem& system, const Literal& literal, const Type& type, const VariableLookup& lookup) {
  if (type.kind == Type::Kind::input && literal.kind == Kind::object) {
    return coerce_arguments(system, literal.fields, type.inputs, type.name, literal.place, lookup);
  }
  if (literal.kind == Kind::enumerated && is_value_of(type, literal.text)) return literal.text;
  const bool wants_whole = type.scalar == Scalar::int32 || type.scalar == Scalar::int64 || type.scalar == Scalar::id;
  if (type.kind == Type::Kind::scalar && (literal.kind != Kind::fraction || !wants_whole)) {
    Json value = untyped(literal, lookup);
    if (accept_scalar(type.scalar, value)) return value;
  }
  reject(literal.place, "{}", mismatch(type, shown(literal)));
}

}  // namespace

Json coerce_literal(const TypeSystem& system, const Literal& literal, TypeRef type, const VariableLookup& lookup) {
  if (literal.kind == Kind::variable || literal.kind == Kind::null) {
    const Json* value = literal.kind == Kind::variable ? lookup(literal, type) : nullptr;
    if (value != nullptr && !value->is_null()) return *value;
    if (type.is_required()) reject(literal.place, "Expected a value of type {}, not null", type.text);
    return nullptr;
  }
  if (!type.is_list()) return coerce_named(system, literal, *system.find(type.name()), lookup);
  Json list = Json::array();
  if (literal.kind != Kind::list) list.push_back(coerce_literal(system, literal, type.item(), lookup));
  for (const auto& item : literal.items) list.push_back(coerce_literal(system, item, type.item(), lookup));
  return list;
}

Json coerce_arguments(const TypeSystem& system, const std::vector<Argument>& given, const std::vector<Input>& inputs,
                      std::string_view owner, Position place, const VariableLookup& lookup) {
  check_unique(given);
  Json::object_t object;
  object.reserve(given.size() + 1);  // Growing would copy the values, and a resolver adds one.
  for (const auto& argument : given) {
    const Input* input = find_named(inputs, argument.name);
    if (input == nullptr) reject(argument.place, "{}", not_an_input(owner, inputs, argument.name));
    const TypeRef type{input->type};
    // A variable with no value leaves the input out, which is not the same as null.
    if (argument.value.kind == Kind::variable && lookup(argument.value, type) == nullptr && !type.is_required())
      continue;
    try {
      object.emplace_back(argument.name, coerce_literal(system, argument.value, type, lookup));
    } catch (const Fault& fault) {
      throw Fault(fault.at(formatted("'{}'", argument.name)), fault.places());
    }
  }
  for (const auto& input : inputs) {
    if (TypeRef{input.type}.is_required() && find_named(given, input.name) == nullptr) {
      reject(place, "{} needs '{}', of type {}", owner, input.name, input.type);
    }
  }
  return object;
}

void coerce_variable(const TypeSystem& system, Json& value, TypeRef type) {
  if (value.is_null()) {
    if (type.is_required()) fail(Code::invalid, "Expected a value of type {}, not null", type.text);
    return;
  }
  if (type.is_list()) {
    if (!value.is_array()) value = Json::array({std::move(value)});
    for (Json& item : value) coerce_variable(system, item, type.item());
    return;
  }
  const Type& named = *system.find(type.name());
  if (named.kind == Type::Kind::input && value.is_object()) {
    // No input object has a required field.
    for (auto& [name, field] : value.get_ref<Json::object_t&>()) {
      const Input* input = find_named(named.inputs, name);
      if (input == nullptr) fail(Code::invalid, "{}", not_an_input(named.name, named.inputs, name));
      at_place(formatted("'{}'", name), [&] { coerce_variable(system, field, {input->type}); });
    }
  } else if (named.kind == Type::Kind::scalar ? !accept_scalar(named.scalar, value) : !is_value_of(named, value)) {
    fail(Code::invalid, "{}", mismatch(named, shown(value)));
  }
}

bool is_result_of(const Type& type, const Json& value) {
  if (type.kind == Type::Kind::enumeration) return is_value_of(type, value);
  switch (type.scalar) {
    case Scalar::int32: return is_int32(whole_number(value));
    case Scalar::int64: return value.is_number_integer();
    case Scalar::floating: return value.is_number() && std::isfinite(value.get<double>());
    case Scalar::boolean: return value.is_boolean();
    case Scalar::id:
    case Scalar::decimal:
    case Scalar::string: return value.is_string();
    case Scalar::json: break;
  }
  return true;
}

}  // namespace tablecast::api::graphql
