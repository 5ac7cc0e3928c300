#include "connectors/cdc/mysql/row_image.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include <mysql.h>

#include "connectors/cdc/mysql/binary_json.h"
#include "connectors/cdc/mysql/log_bytes.h"
#include "connectors/cdc/mysql/position.h"

namespace tablecast::connect::mysql {

using namespace db;

namespace {

Value integer(ByteReader& in, std::size_t width, bool is_unsigned) {
  const auto bits = in.little_endian(width);
  const auto unused = 64 - 8 * width;
  return is_unsigned ? Integer{bits} : Integer{static_cast<std::int64_t>(bits << unused) >> unused};
}

// Whole seconds and then two decimals to a byte are one big-endian number, with its first bit flipped. Gives it with
// 24 bits of microseconds.
std::int64_t packed_time(ByteReader& in, std::size_t whole_bytes, unsigned decimals, bool is_signed = true) {
  constexpr std::array<std::uint64_t, 4> micros_per_unit{0, 10'000, 100, 1};
  const std::size_t fraction_bytes = (decimals + 1) / 2;
  const auto width = whole_bytes + fraction_bytes;
  const auto stored = in.big_endian(width);
  const auto zero = is_signed ? 1ULL << (8 * width - 1) : 0;
  const auto size = stored < zero ? zero - stored : stored - zero;
  const auto micros = (size & ((1U << 8 * fraction_bytes) - 1)) * micros_per_unit[fraction_bytes];
  if (micros >= micros_per_second) damaged("a time has too many microseconds");
  const auto packed = size >> 8 * fraction_bytes << 24 | micros;
  return static_cast<std::int64_t>(stored < zero ? -packed : packed);
}

std::string dotted(std::string_view bytes) {
  const auto at = [bytes](std::size_t i) { return static_cast<unsigned char>(bytes[i]); };
  return formatted("{}.{}.{}.{}", at(0), at(1), at(2), at(3));
}

// Unlike inet_ntop, MariaDB also shortens a single group of zeros.
std::string inet6_text(std::string_view bytes) {
  ByteReader in(bytes);
  std::array<std::uint64_t, 8> groups{};
  std::size_t gap = 0, gap_size = 0;
  for (std::size_t i = 0, zeros = 0; i < groups.size(); ++i) {
    groups[i] = in.big_endian(2);
    zeros = groups[i] == 0 ? zeros + 1 : 0;
    if (zeros > gap_size) gap = i + 1 - (gap_size = zeros);
  }
  if (gap == 0 && gap_size == 6) return "::" + dotted(bytes.substr(12));
  if (gap == 0 && gap_size == 5 && groups[5] == 0xFFFF) return "::ffff:" + dotted(bytes.substr(12));
  std::string text;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    if (i == gap && gap_size > 0) text += "::";
    if (i < gap || i >= gap + gap_size) text += formatted("{}{:x}", i == 0 || text.back() == ':' ? "" : ":", groups[i]);
  }
  return text;
}

// The log drops the padding of a BINARY, which a SELECT keeps.
Value fixed_bytes(const LogColumn& column, std::string_view bytes, Arena& arena) {
  auto& padded = arena.new_text() = bytes;
  padded.resize(column.size);
  switch (column.disguise) {
    case Disguise::none: return Bytes{padded};
    case Disguise::uuid: return Text{padded = uuid_text(padded)};
    case Disguise::inet4: return Text{padded = dotted(padded)};
    case Disguise::inet6: return Text{padded = inet6_text(padded)};
  }
  std::unreachable();
}

Value labels(const LogColumn& column, std::uint64_t stored, Arena& arena) {
  std::string_view text;
  if (column.type == MYSQL_TYPE_ENUM) {
    if (stored > column.labels.size()) damaged("an ENUM has no such label");
    if (stored > 0) text = column.labels[stored - 1];
  } else {
    if (std::cmp_greater(std::bit_width(stored), column.labels.size())) damaged("a SET has no such label");
    auto& list = arena.new_text();
    for (; stored != 0; stored &= stored - 1)
      (list += list.empty() ? "" : ",") += column.labels[std::countr_zero(stored)];
    text = list;
  }
  return column.charset ? Value(Text{text}) : Bytes{text};
}

CivilDate read_date(ByteReader& in) {
  const auto bits = static_cast<unsigned>(in.little_endian(3));
  return {static_cast<int>(bits >> 9), bits >> 5 & 15, bits & 31};
}

// Null for a date that does not exist.
Value read_value(ByteReader& in, const LogColumn& column, Arena& arena) {
  const auto string = [&](std::size_t length_bytes) -> Value {
    const auto bytes = in.take(in.little_endian(length_bytes));
    if (column.charset) return Text{column.charset->to_utf8(bytes, arena)};
    return column.type == MYSQL_TYPE_STRING ? fixed_bytes(column, bytes, arena) : Bytes{bytes};
  };
  switch (column.type) {
    case MYSQL_TYPE_TINY: return integer(in, 1, column.is_unsigned);
    case MYSQL_TYPE_SHORT: return integer(in, 2, column.is_unsigned);
    case MYSQL_TYPE_INT24: return integer(in, 3, column.is_unsigned);
    case MYSQL_TYPE_LONG: return integer(in, 4, column.is_unsigned);
    case MYSQL_TYPE_LONGLONG: return integer(in, 8, column.is_unsigned);
    case MYSQL_TYPE_YEAR: {
      const auto year = in.byte();
      return Integer{year == 0 ? 0 : 1900 + year};
    }
    case MYSQL_TYPE_BIT: return Integer{in.big_endian((column.size + 7) / 8)};
    case MYSQL_TYPE_FLOAT: return std::bit_cast<float>(static_cast<std::uint32_t>(in.little_endian(4)));
    case MYSQL_TYPE_DOUBLE: return std::bit_cast<double>(in.little_endian(8));
    case MYSQL_TYPE_NEWDECIMAL: {
      auto& digits = arena.new_text();
      append_decimal(digits, in, column.size, column.decimals);
      return Decimal{digits};
    }
    case MYSQL_TYPE_DATE: {
      const auto date = date_of(read_date(in));
      return date ? Value(*date) : Null{};
    }
    case MYSQL_TYPE_TIME2: return Duration{PackedTime::of(packed_time(in, 3, column.decimals), false).clock()};
    case MYSQL_TYPE_DATETIME2: {
      const auto time = PackedTime::of(packed_time(in, 5, column.decimals), true);
      const auto date = date_of(time.date);
      if (!date) return Null{};
      return Moment{{date->days * seconds_per_day + time.clock().seconds, time.clock().nanos}, false};
    }
    case MYSQL_TYPE_TIMESTAMP2: {
      const auto packed = packed_time(in, 4, column.decimals, false);
      return packed == 0 ? Value() : Moment{{packed >> 24, (packed & 0xFF'FFFF) * 1000}, true};
    }
    case MYSQL_TYPE_ENUM:
    case MYSQL_TYPE_SET: return labels(column, in.little_endian(column.size), arena);
    case MYSQL_TYPE_JSON: {
      auto& text = arena.new_text();
      append_binary_json(text, in.take(in.little_endian(column.size)));
      return Text{text};
    }
    case MYSQL_TYPE_STRING:
    case MYSQL_TYPE_VARCHAR: return string(column.size > 255 ? 2 : 1);
    default: return string(column.size);
  }
}

PackedTime timestamp_fields(std::int64_t packed) {
  if (packed == 0) return {};
  const Ticks moment{packed >> 24};
  const auto seconds = static_cast<unsigned>(time_of(moment).seconds);
  return {false,          civil_date(day_of(moment)),
          seconds / 3600, seconds / 60 % 60,
          seconds % 60,   static_cast<unsigned>(packed & 0xFF'FFFF)};
}

// As the client library spells a date or a time, which need not exist.
std::string time_text(ByteReader& in, const LogColumn& column) {
  const auto date_text = [](CivilDate date) { return formatted("{:04}-{:02}-{:02}", date.year, date.month, date.day); };
  if (column.type == MYSQL_TYPE_DATE) return date_text(read_date(in));
  const bool has_date = column.type != MYSQL_TYPE_TIME2;
  const auto time = column.type == MYSQL_TYPE_TIMESTAMP2
                        ? timestamp_fields(packed_time(in, 4, column.decimals, false))
                        : PackedTime::of(packed_time(in, has_date ? 5 : 3, column.decimals), has_date);
  auto text = has_date ? date_text(time.date) + " " : time.negative ? "-" : "";
  text += formatted("{:02}:{:02}:{:02}", time.hour, time.minute, time.second);
  if (column.decimals > 0) text += formatted(".{:06}", time.micros).substr(0, 1 + column.decimals);
  return text;
}

// What a query gives for a column that has an override.
Value read_overridden(ByteReader& in, const LogColumn& column, Arena& arena) {
  constexpr std::array<unsigned, 4> times{MYSQL_TYPE_DATE, MYSQL_TYPE_TIME2, MYSQL_TYPE_DATETIME2,
                                          MYSQL_TYPE_TIMESTAMP2};
  if (column.wanted->kind == TypeKind::string && std::ranges::contains(times, column.type)) {
    return Text{arena.new_text() = time_text(in, column)};
  }
  const auto value = read_value(in, column, arena);
  return value.as<Bytes>() ? Text{value.as<Bytes>()->bytes} : value;
}

}  // namespace

Row RowImage::read(ByteReader& in, const std::vector<LogColumn>& columns) {
  values_.clear();
  arena_.clear();
  impossible_dates_ = 0;
  const auto nulls = in.take((columns.size() + 7) / 8);
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const bool is_null = (nulls[i / 8] >> i % 8 & 1) != 0;
    try {
      values_.push_back(is_null             ? Value()
                        : columns[i].wanted ? read_overridden(in, columns[i], arena_)
                                            : read_value(in, columns[i], arena_));
    } catch (const Error& error) {
      throw error.at(formatted("Column '{}'", columns[i].name));
    }
    if (columns[i].is_hidden) {
      values_.pop_back();
    } else if (!is_null && values_.back().is_null()) {
      ++impossible_dates_;
    }
  }
  return values_;
}

}  // namespace tablecast::connect::mysql
