// The basic encodings of MySQL's binary log: integers, and the packed decimals and times that rows and JSON both use.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.h"
#include "value/calendar.h"

namespace tablecast::connect::mysql {

// `diverged`, as only a new snapshot gets past it.
[[noreturn]] inline void damaged(std::string_view what) { fail(Code::diverged, "The binary log is damaged: {}", what); }

// The only way in which the decoders touch a log's bytes, so that none can read past an event's end.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  bool empty() const { return rest_.empty(); }
  std::string_view rest() const { return rest_; }

  std::string_view take(std::uint64_t count) {
    if (count > rest_.size()) damaged("an event ends too soon");
    const auto taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  std::uint8_t byte() { return static_cast<std::uint8_t>(take(1)[0]); }

  std::uint64_t big_endian(std::size_t width) {
    std::uint64_t number = 0;
    for (const unsigned char digit : take(width)) number = number << 8 | digit;
    return number;
  }

  std::uint64_t little_endian(std::size_t width) {
    const auto digits = take(width);
    std::uint64_t number = 0;
    while (width > 0) number = number << 8 | static_cast<unsigned char>(digits[--width]);
    return number;
  }

  // The client protocol's integer of one, three, four or nine bytes.
  std::uint64_t packed() {
    const auto first = byte();
    if (first < 252) return first;
    return little_endian(first == 252 ? 2 : first == 253 ? 3 : 8);
  }

  std::string_view packed_bytes() { return take(packed()); }

 private:
  std::string_view rest_;
};

inline void append_little_endian(std::string& out, std::uint64_t number, std::size_t width) {
  for (; width > 0; --width, number >>= 8) out += static_cast<char>(number);
}

// As the server prints it: "-0.50".
void append_decimal(std::string& out, ByteReader& in, unsigned precision, unsigned scale);

// A date and a time, or a time alone. The date need not exist.
struct PackedTime {
  bool negative;
  CivilDate date;
  unsigned hour, minute, second, micros;

  // From the server's signed integer, whose low 24 bits are microseconds.
  static PackedTime of(std::int64_t packed, bool has_date);
  Ticks clock() const;
};

}  // namespace tablecast::connect::mysql
