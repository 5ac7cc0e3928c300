#include "cli/attribute_value.h"

#include <algorithm>
#include <array>

#include <nlohmann/json.hpp>

#include "base/decimal.h"
#include "base/error.h"
#include "base/text.h"
#include "base/unicode.h"
#include "cli/exit.h"

namespace tablecast::cli {
namespace {

bool prints_the_same_digits(const NumberText& number) {
  const auto nearest = to_float<double>(number);
  if (!nearest) return false;
  const auto printed = formatted("{}", *nearest);
  return Significand(*scan_number(printed)).text() == Significand(number).text();
}

// `token` in tagged form if it is a number that would not survive as a plain one, else unchanged.
std::string kept_exact(std::string_view token) {
  const auto number = scan_number(token, NumberSyntax::program);
  if (!number || !number->is_regular()) return std::string(token);
  const bool survives = number->is_integer() ? parse_integer(token).has_value() : prints_the_same_digits(*number);
  if (survives) return std::string(token);
  return formatted(R"({{"{}":"{}"}})", number->is_integer() ? "$int" : "$decimal", token);
}

std::string with_exact_numbers(std::string_view text) {
  std::string exact;
  bool in_string = false;
  while (!text.empty()) {
    const char first = text.front();
    const bool is_number = !in_string && (first == '-' || (first >= '0' && first <= '9'));
    const auto token = text.substr(0, is_number ? text.find_first_not_of("0123456789+-.eE") : first == '\\' ? 2 : 1);
    exact += is_number ? kept_exact(token) : std::string(token);
    if (first == '"') in_string = !in_string;
    text.remove_prefix(token.size());
  }
  return exact;
}

bool is_tagged(const Json& object) {
  constexpr std::array tags{"$int", "$float", "$decimal", "$date", "$datetime", "$dict"};
  return object.size() == 1 && std::ranges::contains(tags, object.begin().key());
}

Json with_tagged_dicts(const Json& value) {
  if (!value.is_structured() || (value.is_object() && is_tagged(value))) return value;
  Json items = Json::array();
  for (const auto& [key, item] : value.items()) {
    items.push_back(value.is_array() ? with_tagged_dicts(item) : Json::array({key, with_tagged_dicts(item)}));
  }
  return value.is_array() ? items : Json{{"$dict", items}};
}

}  // namespace

Json parse_attribute_value(std::string_view typed) {
  if (!is_utf8(typed)) fail_usage("A value must be UTF-8 text");
  const auto exact = with_exact_numbers(typed);
  return is_valid_json(exact) ? with_tagged_dicts(parse_json(exact)) : Json(typed);
}

}  // namespace tablecast::cli
