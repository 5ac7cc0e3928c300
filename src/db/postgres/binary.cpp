#include "db/postgres/binary.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/encoding.h"
#include "db/postgres/types.h"
#include "value/number_text.h"

namespace tablecast::db::postgres {

namespace {

// A numeric is groups of four digits, the weight of the first group, a sign, and the number of decimals to show.
constexpr std::int64_t group_digits = 4;
constexpr std::uint16_t negative_sign = 0x4000;

void encode_numeric(std::string& out, std::string_view text) {
  constexpr std::int64_t most_whole_digits = 131'072;
  constexpr std::int64_t most_decimals = 16'383;
  const auto [negative, whole, fraction] = *Digits::parse(text);
  const auto decimals = text.contains('.') ? std::ssize(text.substr(text.find('.') + 1)) : 0;
  if (std::ssize(whole) >= most_whole_digits - most_decimals || decimals > most_decimals) {
    fail(Code::invalid, "A number has more digits than PostgreSQL can hold");
  }
  const auto whole_groups = (std::ssize(whole) + group_digits - 1) / group_digits;
  const auto groups = whole_groups + (std::ssize(fraction) + group_digits - 1) / group_digits;
  put(out, static_cast<std::uint16_t>(groups));
  put(out, static_cast<std::int16_t>(whole_groups - 1));
  put<std::uint16_t>(out, negative ? negative_sign : 0);
  put(out, static_cast<std::uint16_t>(decimals));
  // Counted from the point.
  const auto digit_at = [&](std::int64_t place) {
    if (place < -std::ssize(whole) || place >= std::ssize(fraction)) return 0;
    return (place < 0 ? whole[whole.size() + place] : fraction[place]) - '0';
  };
  for (auto place = -whole_groups * group_digits; place < (groups - whole_groups) * group_digits;
       place += group_digits) {
    const int group =
        digit_at(place) * 1000 + digit_at(place + 1) * 100 + digit_at(place + 2) * 10 + digit_at(place + 3);
    put(out, static_cast<std::uint16_t>(group));
  }
}

Value decode_numeric(std::string_view in, Arena& arena) {
  auto groups = take<std::uint16_t>(in);
  const int weight = take<std::int16_t>(in);
  const auto sign = take<std::uint16_t>(in);
  const std::size_t decimals = take<std::uint16_t>(in);
  if (sign > negative_sign) return Text{sign == 0xC000 ? "NaN" : sign == 0xD000 ? "Infinity" : "-Infinity"};
  const auto next_group = [&] { return groups > 0 ? (--groups, take<std::uint16_t>(in)) : 0; };
  auto& text = arena.new_text();
  if (sign == negative_sign) text += '-';
  if (weight < 0) text += '0';
  for (int at = weight; at >= 0; --at) append_integer(text, next_group(), at == weight ? 0 : group_digits);
  if (decimals > 0) text += '.';
  const auto end = text.size() + decimals;
  for (int at = -1; text.size() < end; --at) append_integer(text, at > weight ? 0 : next_group(), group_digits);
  text.resize(end);
  return Decimal{text};
}

void encode_uuid(std::string& out, std::string_view text) {
  for (std::size_t at = 0; at < text.size(); at += 2) {
    if (text[at] == '-') ++at;
    std::uint8_t byte = 0;
    std::from_chars(&text[at], &text[at] + 2, byte, 16);
    put(out, byte);
  }
}

Text decode_uuid(std::string_view bytes, Arena& arena) {
  auto& text = arena.new_text();
  for (const std::size_t size : {4, 2, 2, 2, 6}) (text += to_hex(take_bytes(bytes, size))) += '-';
  text.pop_back();
  return {text};
}

// One of the labels of a date, a timestamp or a numeric.
void encode_label(std::string& out, std::string_view label, Oid id) {
  const bool is_negative = label.starts_with('-');
  if (id == oid::date) return put<std::int32_t>(out, is_negative ? INT32_MIN : INT32_MAX);
  if (id != oid::numeric) return put<std::int64_t>(out, is_negative ? INT64_MIN : INT64_MAX);
  const std::uint64_t sign = label == "NaN" ? 0xC000 : is_negative ? 0xF000 : 0xD000;
  put(out, sign << 16);  // No digits, weight or scale.
}

void encode(std::string& out, const Value& value, const SqlType& type) {
  if (value.as<Text>() && !type.labels.empty()) return encode_label(out, value.as<Text>()->text, type.id);
  switch (type.id) {
    case oid::boolean: return put<std::uint8_t>(out, std::get<bool>(value) ? 1 : 0);
    case oid::int2: return put(out, static_cast<std::int16_t>(std::get<Integer>(value).number));
    case oid::int4: return put(out, static_cast<std::int32_t>(std::get<Integer>(value).number));
    case oid::int8: return put(out, static_cast<std::int64_t>(std::get<Integer>(value).number));
    case oid::float4: return put(out, std::bit_cast<std::uint32_t>(std::get<float>(value)));
    case oid::float8: return put(out, std::bit_cast<std::uint64_t>(std::get<double>(value)));
    case oid::numeric: return encode_numeric(out, std::get<Decimal>(value).digits);
    case oid::date: return put(out, static_cast<std::int32_t>(std::get<Date>(value).days - epoch_days));
    case oid::time: return put(out, std::get<TimeOfDay>(value).ticks.count(micros_per_second));
    case oid::timestamp:
    case oid::timestamptz:
      return put(out, std::get<Moment>(value).ticks.count(micros_per_second) - epoch_seconds * micros_per_second);
    case oid::interval:
      put(out, std::get<Duration>(value).ticks.count(micros_per_second));
      return put<std::int64_t>(out, 0);  // Days and months.
    case oid::uuid: return encode_uuid(out, std::get<Text>(value).text);
    case oid::bytea: out += std::get<Bytes>(value).bytes; return;
    case oid::jsonb: put<std::uint8_t>(out, 1); [[fallthrough]];  // Its version.
    default: out += std::get<Text>(value).text;
  }
}

template <std::integral T>
T take_finite(std::string_view& in) {
  const auto number = take<T>(in);
  if (number == std::numeric_limits<T>::min() || number == std::numeric_limits<T>::max())
    fail(Code::invalid, "it is infinite");
  return number;
}

Duration decode_interval(std::string_view in) {
  auto ticks = Ticks::of(take_finite<std::int64_t>(in), micros_per_second);
  ticks.seconds += take<std::int32_t>(in) * seconds_per_day;
  if (take<std::int32_t>(in) != 0) fail(Code::invalid, "it has months, which have no fixed length");
  return {ticks};
}

Nested decode_items(std::string_view& in, std::span<const std::size_t> lengths, const SqlType& type,
                    const ColumnType& frame, Arena& arena) {
  const auto items = arena.new_values(lengths.empty() ? 0 : lengths.front());
  for (auto& item : items) {
    item = lengths.size() > 1 ? decode_items(in, lengths.subspan(1), type, frame, arena)
                              : decode_field(in, type, frame, arena);
  }
  return {items.data(), items.size(), nullptr};
}

Nested decode_array(std::string_view in, const SqlType& type, const ColumnType& frame, Arena& arena) {
  std::vector<std::size_t> lengths(take_count(in));
  take_bytes(in, 8);  // Flags, and the items' type.
  for (auto& length : lengths) {
    length = take_count(in);
    if (take<std::int32_t>(in) != 1) fail(Code::invalid, "its subscripts do not start at 1");
  }
  return decode_items(in, lengths, type.children[0].type, frame.children[0].type, arena);
}

Nested decode_record(std::string_view in, const SqlType& type, const ColumnType& frame, Arena& arena) {
  const auto items = arena.new_values(type.children.size());
  if (take<std::uint32_t>(in) != items.size())
    fail(Code::unavailable, "The type {} changed during the query", type.name);
  for (std::size_t i = 0; i < items.size(); ++i) {
    take<Oid>(in);
    items[i] = decode_field(in, type.children[i].type, frame.children[i].type, arena);
  }
  return {items.data(), items.size(), &frame.children};
}

}  // namespace

bool can_encode(const SqlType& type) {
  return type.family != Family::array && type.family != Family::record && type.family != Family::other &&
         type.id != oid::money;
}

void encode_field(std::string& out, const Value& value, const SqlType& type) {
  put<std::int32_t>(out, -1);
  if (value.is_null()) return;
  const auto start = out.size();
  encode(out, value, type);
  if (out.size() - start > INT32_MAX) fail(Code::too_large, "A value is larger than PostgreSQL can hold");
  const auto length = in_network_order(static_cast<std::int32_t>(out.size() - start));
  std::memcpy(out.data() + start - sizeof length, &length, sizeof length);
}

Value decode(std::string_view bytes, const SqlType& type, const ColumnType& frame, Arena& arena) {
  switch (type.family) {
    case Family::boolean: return take<std::uint8_t>(bytes) != 0;
    case Family::integer:
      if (type.id == oid::int8) return Integer{take<std::int64_t>(bytes)};
      return Integer{type.id == oid::int4 ? take<std::int32_t>(bytes) : take<std::int16_t>(bytes)};
    case Family::float32: return std::bit_cast<float>(take<std::uint32_t>(bytes));
    case Family::float64: return std::bit_cast<double>(take<std::uint64_t>(bytes));
    case Family::decimal: return decode_numeric(bytes, arena);
    case Family::binary: return Bytes{bytes};
    case Family::date: return Date{take_finite<std::int32_t>(bytes) + epoch_days};
    case Family::time: return TimeOfDay{Ticks::of(take<std::int64_t>(bytes), micros_per_second)};
    case Family::timestamp: {
      const auto ticks = Ticks::of(take_finite<std::int64_t>(bytes), micros_per_second);
      return Moment{{ticks.seconds + epoch_seconds, ticks.nanos}, type.zoned};
    }
    case Family::interval: return decode_interval(bytes);
    case Family::uuid: return decode_uuid(bytes, arena);
    case Family::array: return decode_array(bytes, type, frame, arena);
    case Family::record: return decode_record(bytes, type, frame, arena);
    default:
      if (type.id == oid::jsonb) take_bytes(bytes, 1);  // Its version.
      return Text{bytes};
  }
}

Value decode_field(std::string_view& in, const SqlType& type, const ColumnType& frame, Arena& arena) {
  const auto length = take<std::int32_t>(in);
  return length < 0 ? Value() : decode(take_bytes(in, length), type, frame, arena);
}

}  // namespace tablecast::db::postgres
