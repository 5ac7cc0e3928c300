#include "db/fit.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>

#include "base/error.h"
#include "base/exact_numbers.h"
#include "base/text.h"
#include "value/convert.h"
#include "value/number_text.h"
#include "value/value_text.h"

namespace tablecast::db {
namespace {

void check_range(std::int64_t number, const SqlType& type) {
  if (number < type.lowest || number > type.highest) fail(Code::invalid, "it is out of range");
}

template <typename Float>
Float fit_float(Float number, const SqlType& type, Arena& arena) {
  if (std::isnan(number) && !type.holds_nan) fail(Code::invalid, "this database has no NaN");
  if (std::isinf(number) && !type.holds_infinity) fail(Code::invalid, "this database has no infinity");
  if (type.precision) to_digits(number, *type.precision, type.scale, arena);
  return number;
}

Decimal fit_decimal(Decimal decimal, const SqlType& type, Arena& arena) {
  if (type.precision) to_digits(decimal, *type.precision, type.scale, arena);
  return decimal;
}

Ticks fit_ticks(const Ticks& ticks, const SqlType& type) {
  constexpr std::array<std::int64_t, 10> nanos_per_step{1'000'000'000, 100'000'000, 10'000'000, 1'000'000, 100'000,
                                                        10'000,        1'000,       100,        10,        1};
  if (ticks.nanos % nanos_per_step.at(type.second_digits) != 0) {
    fail(Code::invalid, "its fraction of a second would be rounded");
  }
  if (ticks.seconds % type.seconds_step != 0) fail(Code::invalid, "it would be rounded");
  check_range(ticks.seconds, type);
  return ticks;
}

Text fit_text(std::string_view text, const SqlType& type) {
  const auto starts_character = [](char byte) { return (byte & 0xC0) != 0x80; };
  if (std::ssize(text) > type.most_bytes || (std::ssize(text) > type.most_characters &&
                                             std::ranges::count_if(text, starts_character) > type.most_characters)) {
    fail(Code::invalid, "it is too long");
  }
  if (!type.holds_nul && text.contains('\0')) fail(Code::invalid, "this database cannot store the character U+0000");
  if (type.padded && text.ends_with(' ')) fail(Code::invalid, "its trailing spaces would be lost");
  return {text};
}

Bytes fit_bytes(std::string_view bytes, const SqlType& type) {
  if (std::ssize(bytes) > type.most_bytes) fail(Code::invalid, "it is too long");
  if (type.padded && std::ssize(bytes) < type.most_bytes) fail(Code::invalid, "it would be padded with zero bytes");
  return {bytes};
}

Text fit_labels(std::string_view text, const SqlType& type) {
  if (type.family == Family::label) {
    if (!std::ranges::contains(type.labels, text)) fail(Code::invalid, "it is not one of the labels");
  } else if (!text.empty()) {
    auto next = type.labels.begin();
    for (const auto label : split(text, ",")) {
      next = std::find(next, type.labels.end(), label);
      if (next == type.labels.end()) fail(Code::invalid, "it is not a list of the labels, in their order");
      ++next;
    }
  }
  return {text};
}

Text fit_uuid(std::string_view text) {
  constexpr std::string_view pattern = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
  const auto matches = [](unsigned char c, char wanted) { return wanted == 'x' ? std::isxdigit(c) != 0 : c == '-'; };
  if (!std::ranges::equal(text, pattern, matches)) fail(Code::invalid, "it is not a UUID");
  return {text};
}

// A 64-bit integer where one will do, else a double.
Value fit_machine_number(const Value& value, Int128 highest, Arena& arena) {
  const auto digits = *Digits::parse(to_decimal(value, arena).digits);
  if (digits.fraction.empty() && digits.whole.size() <= 20) {
    if (const auto number = digits.unscaled(0); number >= INT64_MIN && number <= highest) return Integer{number};
  }
  return to_double(value, arena);
}

void check_json_numbers(std::string_view json, Arena& arena) {
  constexpr std::size_t always_exact = 15;
  for (std::size_t at = 0; at < json.size(); ++at) {
    if (json[at] == '"') {
      for (++at; at < json.size() && json[at] != '"'; ++at) at += json[at] == '\\' ? 1 : 0;
      continue;
    }
    const auto number = json.substr(at, json.find_first_not_of("-+.eE0123456789", at) - at);
    if (number.size() > always_exact && Digits::parse(number)) fit_machine_number(Decimal{number}, UINT64_MAX, arena);
    // A lone "e" is the end of true or false.
    if (number.size() > 1 && number.find_first_of("eE") != std::string_view::npos && is_beyond_double(number)) {
      fail(Code::invalid, "it would be rounded");
    }
    if (!number.empty()) at += number.size() - 1;
  }
}

// Text is taken to be JSON already.
Text fit_json(const Value& value, const SqlType& type, Arena& arena) {
  auto& json = arena.new_text();
  value.as<Text>() ? append_text(json, value) : append_json(json, value);
  if (type.json_opening != 0 && !trim(json).starts_with(type.json_opening)) {
    fail(Code::invalid, "it is JSON of another kind");
  }
  if (!type.holds_long_numbers) check_json_numbers(json, arena);
  return fit_text(json, type);
}

Nested fit_array(const Value& value, const SqlType& type, Arena& arena) {
  const auto* list = value.as<Nested>();
  if (!list || list->fields) fail(Code::invalid, "it is not a list");
  const auto& element = type.children[0].type;
  const auto items = arena.new_values(list->size);
  std::ranges::transform(list->items(), items.begin(), [&](const Value& item) {
    const bool is_dimension = item.as<Nested>() && !item.as<Nested>()->fields && element.family != Family::json;
    return fit(item, is_dimension ? type : element, arena);
  });
  return {items.data(), items.size(), nullptr};
}

// The items come in the order of the record's fields.
Nested fit_record(const Value& value, const SqlType& type, Arena& arena) {
  const auto* record = value.as<Nested>();
  if (!record || !record->fields) fail(Code::invalid, "it is not a struct");
  const auto items = arena.new_values(type.children.size());
  for (std::size_t i = 0; i < record->size; ++i) {
    const auto& name = (*record->fields)[i].name;
    const auto field = std::ranges::find(type.children, name, &SqlColumn::name);
    if (field == type.children.end()) fail(Code::invalid, "the type has no field '{}'", name);
    items[field - type.children.begin()] = fit(record->items()[i], field->type, arena);
  }
  return {items.data(), items.size(), record->fields};
}

bool looks_like_a_number(std::string_view text) {
  text = trim(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  double number = 0;
  return text.find_first_of("0123456789") != std::string_view::npos &&
         std::from_chars(text.begin(), text.end(), number).ptr == text.end();
}

Value fit_untyped(const Value& value, const SqlType& type, Arena& arena) {
  if (value.as<bool>() || value.as<Integer>()) return Integer{to_integer(value, INT64_MIN, INT64_MAX, arena)};
  if (value.as<float>() || value.as<double>()) return fit_float(to_double(value, arena), type, arena);
  if (value.as<Bytes>() || value.as<Moment>()) return value;
  const auto text = to_text(value, arena);
  if (type.family == Family::any || !looks_like_a_number(text)) return Text{text};
  if (!Digits::parse(text)) fail(Code::invalid, "the column's affinity would turn it into a number");
  return fit_machine_number(value, INT64_MAX, arena);
}

}  // namespace

Value fit(const Value& value, const SqlType& type, Arena& arena) {
  if (value.is_null()) return value;
  // A date or a number may have labels too, for the values that only text can carry, such as 'infinity'.
  if (const auto* text = value.as<Text>(); text && std::ranges::contains(type.labels, text->text)) return value;
  switch (type.family) {
    case Family::boolean: return to_boolean(value);
    case Family::integer: return Integer{to_integer(value, type.lowest, type.highest, arena)};
    case Family::float32: return fit_float(to_float(value, arena), type, arena);
    case Family::float64: return fit_float(to_double(value, arena), type, arena);
    case Family::decimal: return fit_decimal(to_decimal(value, arena), type, arena);
    case Family::binary: return fit_bytes(to_bytes(value), type);
    case Family::date: check_range(to_date(value).days, type); return to_date(value);
    case Family::time: return TimeOfDay{fit_ticks(to_time_of_day(value), type)};
    case Family::timestamp: return Moment{fit_ticks(to_moment(value), type), type.zoned};
    case Family::interval: return Duration{fit_ticks(to_duration(value), type)};
    case Family::json: return fit_json(value, type, arena);
    case Family::uuid: return fit_uuid(to_text(value, arena));
    case Family::label:
    case Family::label_set: return fit_labels(to_text(value, arena), type);
    case Family::array: return fit_array(value, type, arena);
    case Family::record: return fit_record(value, type, arena);
    case Family::any:
    case Family::numeric: return fit_untyped(value, type, arena);
    case Family::text:
    case Family::other: break;
  }
  return fit_text(to_text(value, arena), type);
}

}  // namespace tablecast::db
