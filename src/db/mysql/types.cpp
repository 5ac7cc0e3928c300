#include "db/mysql/types.h"

#include <algorithm>
#include <array>

#include <mysql.h>

#include "base/format.h"
#include "base/text.h"
#include "db/table_name.h"
#include "value/calendar.h"

namespace tablecast::db::mysql {

namespace {

struct Sized {
  std::string_view word;
  int bits;
};
constexpr std::array<Sized, 5> integers{
    {{"tinyint", 8}, {"smallint", 16}, {"mediumint", 24}, {"int", 32}, {"bigint", 64}}};
// What comes before "text" and "blob", and the bits of their length.
constexpr std::array<Sized, 4> large_objects{{{"tiny", 8}, {"", 16}, {"medium", 24}, {"long", 32}}};

std::vector<std::string> parse_labels(std::string_view list) {
  std::vector<std::string> labels;
  while (list.starts_with('\'')) {
    labels.push_back(replace_all(take_enclosed(list), "\\\\", "\\"));
    if (list.starts_with(',')) list.remove_prefix(1);
  }
  return labels;
}

std::optional<SqlType> number_type(std::string_view word, std::optional<int> size, int scale, bool is_signed) {
  if (const auto* integer = std::ranges::find(integers, word, &Sized::word); integer != integers.end()) {
    return integer_type(integer->bits, is_signed);
  }
  if (word == "bit") {
    auto type = integer_type(size.value_or(1), false);
    type.id = MYSQL_TYPE_BIT;
    return type;
  }
  // A smaller number would be taken as a year's last two digits.
  if (word == "year") return SqlType{.family = Family::integer, .lowest = 1901, .highest = 2155};
  if (word == "decimal") return SqlType{.family = Family::decimal, .precision = size, .scale = scale};
  if (word != "float" && word != "double") return std::nullopt;
  return SqlType{.family = word == "float" ? Family::float32 : Family::float64,
                 .precision = size,
                 .scale = scale,
                 .holds_nan = false,
                 .holds_infinity = false};
}

std::optional<SqlType> time_type(std::string_view word, int digits) {
  const auto first_day = date_of({1, 1, 1})->days;
  const auto last_day = date_of({9999, 12, 31})->days;
  constexpr std::int64_t longest_time = 839 * 3600 - 1;
  SqlType type{.family = Family::timestamp, .second_digits = digits};
  const auto ranged = [&](Family family, std::int64_t lowest, std::int64_t highest) {
    type.family = family;
    type.lowest = lowest;
    type.highest = highest;
    return type;
  };
  if (word == "date") return ranged(Family::date, first_day, last_day);
  if (word == "time") return ranged(Family::interval, -longest_time, longest_time);
  if (word == "datetime")
    return ranged(Family::timestamp, first_day * seconds_per_day, (last_day + 1) * seconds_per_day - 1);
  if (word != "timestamp") return std::nullopt;
  // MariaDB's range. MySQL's ends in 2038, and it refuses the rest itself.
  type.id = MYSQL_TYPE_TIMESTAMP;
  return ranged(Family::timestamp, 1, UINT32_MAX);
}

SqlType string_type(std::string_view word, std::int64_t size, std::string_view arguments) {
  if (word == "char" || word == "varchar")
    return {.family = Family::text, .most_characters = size, .padded = word == "char"};
  if (word == "binary" || word == "varbinary")
    return {.family = Family::binary, .most_bytes = size, .padded = word == "binary"};
  if (word == "enum") return {.family = Family::label, .labels = parse_labels(arguments)};
  if (word == "set") return {.family = Family::label_set, .labels = parse_labels(arguments)};
  if (word == "json") return {.family = Family::json, .holds_long_numbers = false};
  if (word == "uuid") return {Family::uuid};
  if (word.ends_with("text") || word.ends_with("blob")) {
    const auto* object = std::ranges::find(large_objects, word.substr(0, word.size() - 4), &Sized::word);
    return {.family = word.ends_with("text") ? Family::text : Family::binary,
            .most_bytes = object == large_objects.end() ? INT64_MAX : (std::int64_t{1} << object->bits) - 1};
  }
  // MariaDB's addresses are text. Geometries and vectors travel in the binary form in which they are read.
  return {word.starts_with("inet") ? Family::other : Family::binary};
}

std::string spell_integer(const SqlType& ideal) {
  const bool is_signed = ideal.lowest < 0;
  const auto* fitting = std::ranges::find_if(integers, [&](const Sized& integer) {
    return integer.bits == 64 || (integer.bits != 24 && integer_type(integer.bits, is_signed).highest >= ideal.highest);
  });
  return formatted("{}{}", fitting->word, is_signed ? "" : " unsigned");
}

}  // namespace

SqlType parse_type(std::string_view column_type) {
  const auto word = column_type.substr(0, column_type.find_first_of("( "));
  auto arguments = column_type.substr(word.size());
  arguments = arguments.starts_with('(') ? arguments.substr(1, arguments.rfind(')') - 1) : "";
  const auto numbers = split(arguments, ",");
  const auto number = [&](std::size_t at) {
    return parse_integer(at < numbers.size() ? numbers[at] : "").transform([](auto value) {
      return static_cast<int>(value);
    });
  };
  auto type = number_type(word, number(0), number(1).value_or(0), !column_type.contains(" unsigned"));
  if (!type) type = time_type(word, number(0).value_or(0));
  if (!type) type = string_type(word, number(0).value_or(1), arguments);
  type->name = column_type;
  return *type;
}

std::string spell_type(const SqlType& ideal, std::size_t key_columns) {
  // InnoDB indexes 3,072 bytes, and a character may take four.
  constexpr std::int64_t longest_key = 768;
  constexpr std::int64_t longest_in_row = 4'000;
  const auto key_share = key_columns == 0 ? INT64_MAX : longest_key / static_cast<std::int64_t>(key_columns);
  const auto sized = [&](std::string_view word, std::int64_t size, std::string_view unlimited) {
    size = std::min(size, key_share);
    return size <= longest_in_row ? formatted("{}({})", word, size) : std::string(unlimited);
  };
  switch (ideal.family) {
    case Family::boolean: return "tinyint(1)";
    case Family::integer: return spell_integer(ideal);
    case Family::float32: return "float";
    case Family::float64: return "double";
    case Family::decimal: return formatted("decimal({},{})", std::min(*ideal.precision, 65), std::min(ideal.scale, 30));
    case Family::binary: return sized("varbinary", ideal.most_bytes, "longblob");
    case Family::date: return "date";
    case Family::time:
    case Family::interval: return "time(6)";
    case Family::timestamp: return ideal.id == MYSQL_TYPE_TIMESTAMP ? "timestamp(6)" : "datetime(6)";
    case Family::array:
    case Family::json: return "json";
    default: return sized("varchar", ideal.most_characters, "longtext");
  }
}

bool is_bit_field(const SqlType& type) { return type.id == MYSQL_TYPE_BIT; }

}  // namespace tablecast::db::mysql
