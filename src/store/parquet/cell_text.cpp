#include "store/parquet/cell_text.h"

#include <array>
#include <charconv>
#include <cmath>

#include <arrow/array.h>
#include <arrow/util/decimal.h>

#include "base/encoding.h"
#include "base/error.h"

namespace tablecast::store {
namespace {

using arrow::Type;

constexpr std::int64_t seconds_per_day = 86'400;

template <typename T>
T value_at(const arrow::Array& column, std::int64_t row) {
  return column.data()->GetValues<T>(1)[row];
}

template <typename Integer>
void append_integer(std::string& out, Integer value, std::ptrdiff_t width = 0) {
  std::array<char, 24> digits;
  const char* end = std::to_chars(digits.begin(), digits.end(), value).ptr;
  const auto length = end - digits.data();
  if (length < width) out.append(width - length, '0');
  out.append(digits.data(), length);
}

// A whole number keeps its ".0", so that it reads back as a float.
template <typename Float>
void append_float(std::string& out, Float value) {
  if (std::isnan(value)) {
    out += "NaN";
    return;
  }
  std::array<char, 32> digits;
  const std::string_view text(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
  out += text;
  if (text.find_first_of(".en") == std::string_view::npos) out += ".0";
}

// Arrow's own text turns to exponents for small values.
void append_decimal(std::string& out, const arrow::Decimal128Array& column, std::int64_t row) {
  const auto scale = static_cast<std::size_t>(static_cast<const arrow::DecimalType&>(*column.type()).scale());
  std::string digits = arrow::Decimal128(column.GetValue(row)).ToIntegerString();
  if (digits.starts_with('-')) {
    out += '-';
    digits.erase(0, 1);
  }
  if (digits.size() <= scale) digits.insert(0, scale + 1 - digits.size(), '0');
  if (scale > 0) digits.insert(digits.size() - scale, 1, '.');
  out += digits;
}

struct Division {
  std::int64_t whole;
  std::int64_t rest;  // Never negative.
};

Division divide_down(std::int64_t value, std::int64_t divisor) {
  const auto rest = value % divisor;
  return rest < 0 ? Division{value / divisor - 1, rest + divisor} : Division{value / divisor, rest};
}

// By hand, as std::chrono::year ends at 32767.
void append_date(std::string& out, std::int64_t days) {
  constexpr std::int64_t days_from_march_of_year_zero = 719'468;
  const auto [era, day_of_era] = divide_down(days + days_from_march_of_year_zero, 146'097);
  const auto year_of_era = (day_of_era - day_of_era / 1460 + day_of_era / 36'524 - day_of_era / 146'096) / 365;
  const auto day_of_year = day_of_era - (365 * year_of_era + year_of_era / 4 - year_of_era / 100);
  const auto months_since_march = (5 * day_of_year + 2) / 153;
  const auto month = (months_since_march + 2) % 12 + 1;
  const auto year = era * 400 + year_of_era + (month <= 2 ? 1 : 0);
  if (year < 0) out += '-';
  append_integer(out, std::abs(year), 4);
  out += '-';
  append_integer(out, month, 2);
  out += '-';
  append_integer(out, day_of_year - (153 * months_since_march + 2) / 5 + 1, 2);
}

std::int64_t ticks_per_second(arrow::TimeUnit::type unit) {
  constexpr std::array<std::int64_t, 4> ticks{1, 1'000, 1'000'000, 1'000'000'000};
  return ticks.at(unit);
}

// Nothing, or 3, 6 or 9 digits: the fewest that are exact.
void append_fraction(std::string& out, std::int64_t ticks, std::int64_t per_second) {
  std::int64_t fraction = ticks * (1'000'000'000 / per_second);
  if (fraction == 0) return;
  std::ptrdiff_t width = 9;
  for (; fraction % 1000 == 0; width -= 3) fraction /= 1000;
  out += '.';
  append_integer(out, fraction, width);
}

void append_time(std::string& out, std::int64_t ticks, std::int64_t per_second) {
  const auto seconds = ticks / per_second;
  append_integer(out, seconds / 3600, 2);
  out += ':';
  append_integer(out, seconds / 60 % 60, 2);
  out += ':';
  append_integer(out, seconds % 60, 2);
  append_fraction(out, ticks % per_second, per_second);
}

void append_timestamp(std::string& out, std::int64_t ticks, const arrow::TimestampType& type) {
  const auto per_second = ticks_per_second(type.unit());
  const auto [days, time] = divide_down(ticks, per_second * seconds_per_day);
  append_date(out, days);
  out += 'T';
  append_time(out, time, per_second);
  if (!type.timezone().empty()) out += 'Z';
}

void append_duration(std::string& out, std::int64_t ticks, const arrow::DurationType& type) {
  const auto per_second = ticks_per_second(type.unit());
  out += ticks < 0 ? "-PT" : "PT";
  append_integer(out, std::abs(ticks / per_second));
  append_fraction(out, std::abs(ticks % per_second), per_second);
  out += 'S';
}

void append_list(std::string& out, const arrow::LargeListArray& column, std::int64_t row) {
  out += '[';
  for (auto item = column.value_offset(row); item < column.value_offset(row + 1); ++item) {
    if (item != column.value_offset(row)) out += ',';
    append_json(out, *column.values(), item);
  }
  out += ']';
}

void append_struct(std::string& out, const arrow::StructArray& column, std::int64_t row) {
  out += '{';
  for (int i = 0; i < column.num_fields(); ++i) {
    if (i > 0) out += ',';
    append_json_string(out, column.type()->field(i)->name());
    out += ':';
    append_json(out, *column.field(i), row);
  }
  out += '}';
}

bool is_bare_in_json(const arrow::Array& column, std::int64_t row) {
  const auto id = column.type_id();
  if (id == Type::FLOAT) return std::isfinite(value_at<float>(column, row));
  if (id == Type::DOUBLE) return std::isfinite(value_at<double>(column, row));
  return id == Type::BOOL || id == Type::LARGE_LIST || id == Type::STRUCT || arrow::is_integer(id);
}

}  // namespace

void append_text(std::string& out, const arrow::Array& column, std::int64_t row) {
  if (column.IsNull(row)) return;
  const auto& type = *column.type();
  switch (type.id()) {
    case Type::BOOL: out += static_cast<const arrow::BooleanArray&>(column).Value(row) ? "true" : "false"; return;
    case Type::INT8: return append_integer(out, value_at<std::int8_t>(column, row));
    case Type::INT16: return append_integer(out, value_at<std::int16_t>(column, row));
    case Type::INT32: return append_integer(out, value_at<std::int32_t>(column, row));
    case Type::INT64: return append_integer(out, value_at<std::int64_t>(column, row));
    case Type::UINT8: return append_integer(out, value_at<std::uint8_t>(column, row));
    case Type::UINT16: return append_integer(out, value_at<std::uint16_t>(column, row));
    case Type::UINT32: return append_integer(out, value_at<std::uint32_t>(column, row));
    case Type::UINT64: return append_integer(out, value_at<std::uint64_t>(column, row));
    case Type::FLOAT: return append_float(out, value_at<float>(column, row));
    case Type::DOUBLE: return append_float(out, value_at<double>(column, row));
    case Type::DECIMAL128: return append_decimal(out, static_cast<const arrow::Decimal128Array&>(column), row);
    case Type::LARGE_STRING: out += static_cast<const arrow::LargeStringArray&>(column).GetView(row); return;
    case Type::LARGE_BINARY: out += to_hex(static_cast<const arrow::LargeBinaryArray&>(column).GetView(row)); return;
    case Type::DATE32: return append_date(out, value_at<std::int32_t>(column, row));
    case Type::TIME64: return append_time(out, value_at<std::int64_t>(column, row), 1'000'000);
    case Type::TIMESTAMP:
      return append_timestamp(out, value_at<std::int64_t>(column, row), static_cast<const arrow::TimestampType&>(type));
    case Type::DURATION:
      return append_duration(out, value_at<std::int64_t>(column, row), static_cast<const arrow::DurationType&>(type));
    case Type::LARGE_LIST: return append_list(out, static_cast<const arrow::LargeListArray&>(column), row);
    case Type::STRUCT: return append_struct(out, static_cast<const arrow::StructArray&>(column), row);
    default: fail(Code::internal, "{} is not a canonical type", type.ToString());
  }
}

void append_json(std::string& out, const arrow::Array& column, std::int64_t row) {
  if (column.IsNull(row)) {
    out += "null";
  } else if (column.type_id() == Type::LARGE_STRING) {
    append_json_string(out, static_cast<const arrow::LargeStringArray&>(column).GetView(row));
  } else if (is_bare_in_json(column, row)) {
    append_text(out, column, row);
  } else {
    out += '"';
    append_text(out, column, row);
    out += '"';
  }
}

void append_json_string(std::string& out, std::string_view text) {
  out += '"';
  for (const char c : text) {
    switch (c) {
      case '"': out += "\\\""; break;
      case '\\': out += "\\\\"; break;
      case '\n': out += "\\n"; break;
      case '\r': out += "\\r"; break;
      case '\t': out += "\\t"; break;
      default:
        if (static_cast<unsigned char>(c) < ' ') {
          out += "\\u00" + to_hex({&c, 1});
        } else {
          out += c;
        }
    }
  }
  out += '"';
}

}  // namespace tablecast::store
