#include "dataset/schema/object_value.h"

#include <charconv>
#include <cmath>

#include <nlohmann/json.hpp>

#include "base/encoding.h"
#include "base/error.h"
#include "base/json.h"
#include "base/limits.h"
#include "base/text.h"
#include "base/unicode.h"
#include "value/calendar.h"
#include "value/convert.h"
#include "value/value_text.h"

namespace tablecast::dataset {

namespace {

// A negative zero becomes zero, as it does in SQLite and MySQL.
double number_of(const Value& value, Arena& arena) {
  double number = 0;
  if (const auto* text = value.as<Text>()) {
    const auto read = std::from_chars(text->text.begin(), text->text.end(), number);
    if (read.ec != std::errc() || read.ptr != text->text.end()) fail(Code::invalid, "it is not a number");
  } else {
    number = to_double(value, arena);
  }
  return number + 0.0;
}

Decimal decimal_of(const Value& value, const Property& field, Arena& arena) {
  const auto digits = to_digits(value, field.precision, field.scale, arena);
  auto& text = arena.new_text();
  if (digits.negative) text += '-';
  text += digits.whole.empty() ? "0" : digits.whole;
  if (field.scale > 0) (text += '.').append(digits.fraction).append(field.scale - digits.fraction.size(), '0');
  return {text};
}

Value converted(const Property& field, const Value& value, Arena& arena) {
  switch (field.kind) {
    case PropertyKind::integer: return Integer{to_integer(value, INT64_MIN, INT64_MAX, arena)};
    case PropertyKind::number: return number_of(value, arena);
    case PropertyKind::decimal: return decimal_of(value, field, arena);
    case PropertyKind::boolean: return to_boolean(value);
    case PropertyKind::date: return to_date(value);
    case PropertyKind::datetime: return Moment{to_moment(value), true};
    case PropertyKind::binary: return Bytes{to_bytes(value)};
    case PropertyKind::string:
    case PropertyKind::json: break;
  }
  return Text{to_text(value, arena)};
}

void check_year(Date date) {
  constexpr std::int64_t first_day = -719'162;
  constexpr std::int64_t last_day = 2'932'896;
  if (date.days < first_day || date.days > last_day) fail(Code::invalid, "its year is not from 1 to 9999");
}

void check_text(const Property& field, std::string_view text) {
  if (text.contains('\0')) fail(Code::invalid, "it holds the character U+0000");
  if (!is_utf8(text)) fail(Code::invalid, "it is not UTF-8");
  if (field.name == "id" && (text.empty() || text.size() > limits::object_id_bytes)) {
    fail(Code::invalid, "an id has from 1 to {} bytes", limits::object_id_bytes);
  }
}

Value checked_json(const Property& field, const Value& value, Arena& arena) {
  std::string_view text;
  if (const auto* given = value.as<Text>()) {
    text = given->text;
  } else {
    auto& written = arena.new_text();
    append_json(written, value);
    text = written;
  }
  check_text(field, text);
  // The parser would skip a byte order mark, which no database does.
  if (text.starts_with('\xEF') || !is_valid_json(text)) fail(Code::invalid, "it is not JSON");
  parse_json(text, JsonRules::exact());
  return Text{text};
}

Bytes from_base64_text(std::string_view text, Arena& arena) {
  try {
    return {arena.new_text() = from_base64(text)};
  } catch (const Error&) {
    fail(Code::invalid, "it is not base64");
  }
}

Value checked(const Property& field, const Value& value, Arena& arena) {
  if (field.kind == PropertyKind::json) return checked_json(field, value, arena);
  if (field.kind == PropertyKind::binary && value.as<Text>()) return from_base64_text(value.as<Text>()->text, arena);
  const auto result = converted(field, value, arena);
  if (const auto* text = result.as<Text>()) {
    check_text(field, text->text);
  } else if (const auto* number = result.as<double>()) {
    if (!std::isfinite(*number)) fail(Code::invalid, "it is not a finite number");
  } else if (const auto* date = result.as<Date>()) {
    check_year(*date);
  } else if (const auto* moment = result.as<Moment>()) {
    check_year(day_of(moment->ticks));
    if (moment->ticks.nanos % 1'000 != 0) fail(Code::invalid, "it is finer than a microsecond");
  }
  return result;
}

[[noreturn]] void refuse(const Property& field, const Value& value, const Error& cause) {
  auto type = field;
  type.required = false;
  fail(cause.code(), "'{}' is of type {}, and cannot be {}: {}", field.name, type_text(type), shown(value),
       cause.what());
}

}  // namespace

Value checked_value(const Property& field, const Value& value, Arena& arena) {
  const auto* json = field.kind == PropertyKind::json ? value.as<Text>() : nullptr;
  if (value.is_null() || (json != nullptr && trim(json->text) == "null")) {
    if (field.required) fail(Code::invalid, "'{}' is required", field.name);
    return Null();
  }
  try {
    return checked(field, value, arena);
  } catch (const Error& error) {
    refuse(field, value, error);
  }
}

Value loaded_value(const Property& field, const Value& value, Arena& arena) {
  if (value.is_null()) return value;
  try {
    const auto result = converted(field, value, arena);
    if (const auto* text = result.as<Text>(); text && !is_utf8(text->text)) fail(Code::invalid, "it is not UTF-8");
    return result;
  } catch (const Error& error) {
    refuse(field, value, error);
  }
}

std::size_t row_bytes(Row row) {
  std::size_t bytes = row.size() * sizeof(std::int64_t);
  for (const auto& value : row) {
    if (const auto* text = value.as<Text>()) bytes += text->text.size();
    if (const auto* binary = value.as<Bytes>()) bytes += binary->bytes.size();
  }
  return bytes;
}

void check_object_size(Row row) {
  if (const auto bytes = row_bytes(row); bytes > limits::object_bytes) {
    fail(Code::too_large, "The object would take {} bytes, over the limit of {}", bytes, limits::object_bytes);
  }
}

Moment moment_of(Timestamp time) { return {Ticks::of(time.time_since_epoch().count(), micros_per_second), true}; }

}  // namespace tablecast::dataset
