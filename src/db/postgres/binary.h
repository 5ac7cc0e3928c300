// PostgreSQL's binary forms of values, as COPY and the extended protocol carry them.
#pragma once

#include <bit>
#include <concepts>
#include <cstring>
#include <string>
#include <string_view>

#include "base/error.h"
#include "db/sql_type.h"

namespace tablecast::db::postgres {

// PostgreSQL counts from 2000.
constexpr std::int64_t epoch_days = 10'957;
constexpr std::int64_t epoch_seconds = epoch_days * seconds_per_day;

// The signature, then no flags and no extension.
constexpr std::string_view copy_header{"PGCOPY\n\377\r\n\0\0\0\0\0\0\0\0\0", 19};

template <std::integral T>
T in_network_order(T number) {
  return std::endian::native == std::endian::big ? number : std::byteswap(number);
}

template <std::integral T>
void put(std::string& out, T number) {
  number = in_network_order(number);
  out.append(reinterpret_cast<const char*>(&number), sizeof number);
}

inline std::string_view take_bytes(std::string_view& in, std::size_t size) {
  if (in.size() < size) fail(Code::internal, "The server sent a value that is cut short");
  const auto bytes = in.substr(0, size);
  in.remove_prefix(size);
  return bytes;
}

template <std::integral T>
T take(std::string_view& in) {
  T number;
  std::memcpy(&number, &take_bytes(in, sizeof number).front(), sizeof number);
  return in_network_order(number);
}

template <std::integral T>
T peek(std::string_view in) {
  return take<T>(in);
}

// A number of items that are yet to come, each of at least four bytes. It is safe to make room for them.
inline std::size_t take_count(std::string_view& in) {
  const std::size_t count = take<std::uint32_t>(in);
  std::string_view items = in;
  take_bytes(items, count * 4);
  return count;
}

bool can_encode(const SqlType& type);
// A value that fits `type`, after its length.
void encode_field(std::string& out, const Value& value, const SqlType& type);

// `frame` is what frame_type gave for `type`. Throws `invalid` for a value that no frame can hold, such as 'infinity'.
Value decode(std::string_view bytes, const SqlType& type, const ColumnType& frame, Arena& arena);
// Takes a length and that value off the front of `in`.
Value decode_field(std::string_view& in, const SqlType& type, const ColumnType& frame, Arena& arena);

}  // namespace tablecast::db::postgres
