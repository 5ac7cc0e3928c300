#include "connectors/cdc/mysql/log_bytes.h"

#include <algorithm>
#include <array>
#include <utility>

#include "value/number_text.h"

namespace tablecast::connect::mysql {

// Nine digits take four bytes, and a shorter group lies at each end. The first bit is flipped, and in a negative number
// so is every bit.
void append_decimal(std::string& out, ByteReader& in, unsigned precision, unsigned scale) {
  constexpr std::array<unsigned, 10> group_bytes{0, 1, 1, 2, 2, 3, 3, 4, 4, 4};
  if (precision == 0 || scale > precision || in.empty()) damaged("a decimal has no digits");
  const bool negative = (in.rest()[0] & 0x80) == 0;
  bool is_first = true;
  const auto append_group = [&](unsigned digits) {
    if (digits == 0) return;
    const auto bits = 8 * group_bytes[digits];
    auto group = in.big_endian(group_bytes[digits]);
    if (std::exchange(is_first, false)) group ^= 1ULL << (bits - 1);
    if (negative) group ^= (1ULL << bits) - 1;
    const auto before = out.size();
    append_integer(out, group, digits);
    if (out.size() != before + digits) damaged("a decimal has too many digits");
  };

  if (negative) out += '-';
  const auto start = out.size();
  const auto whole = precision - scale;
  out += '0';
  append_group(whole % 9);
  for (unsigned i = 0; i < whole / 9; ++i) append_group(9);
  out.erase(start, std::min(out.find_first_not_of('0', start), out.size() - 1) - start);
  if (scale > 0) out += '.';
  for (unsigned i = 0; i < scale / 9; ++i) append_group(9);
  append_group(scale % 9);
}

PackedTime PackedTime::of(std::int64_t packed, bool has_date) {
  const auto size = packed < 0 ? -static_cast<std::uint64_t>(packed) : static_cast<std::uint64_t>(packed);
  const auto bits = [size](int from, int count) { return static_cast<unsigned>(size >> from & ((1U << count) - 1)); };
  if (bits(0, 24) >= micros_per_second) damaged("a time has too many microseconds");
  const auto months = bits(46, 17);
  return {.negative = packed < 0,
          .date = {static_cast<int>(months / 13), months % 13, bits(41, 5)},
          .hour = bits(36, has_date ? 5 : 10),
          .minute = bits(30, 6),
          .second = bits(24, 6),
          .micros = bits(0, 24)};
}

Ticks PackedTime::clock() const {
  const Ticks ticks{std::int64_t{hour} * 3600 + minute * 60 + second, std::int64_t{micros} * 1000};
  return negative ? ticks.negated() : ticks;
}

}  // namespace tablecast::connect::mysql
