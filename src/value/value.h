// One cell on its way between a frame and a database. Both directions pass through this form, so each rule about what
// is exact is written once, and a dialect needs to know only its own wire format.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/calendar.h"
#include "base/decimal.h"
#include "model/schema.h"

namespace tablecast {

constexpr std::int64_t micros_per_second = 1'000'000;

struct Value;

struct Null {};
struct Integer {
  Int128 number;  // Within int64 or uint64.
};
struct Decimal {
  std::string_view digits;  // "-12.50", of any length.
};
struct Text {
  std::string_view text;
};
struct Bytes {
  std::string_view bytes;
};
struct Date {
  std::int64_t days;  // Since 1970.
};
struct TimeOfDay {
  Ticks ticks;
};
struct Moment {
  Ticks ticks;  // Since 1970.
  bool zoned;   // Otherwise it is a wall-clock time.
};
struct Duration {
  Ticks ticks;
};
// A list, or with `fields` a struct.
struct Nested {
  const Value* first;
  std::size_t size;
  const Schema* fields;

  std::span<const Value> items() const;
};

// Owns nothing: it points into a batch, a driver's buffer or an Arena.
struct Value : std::variant<Null, bool, Integer, float, double, Decimal, Text, Bytes, Date, TimeOfDay, Moment, Duration,
                            Nested> {
  using variant::variant;

  template <typename Kind>
  const Kind* as() const {
    return std::get_if<Kind>(this);
  }
  bool is_null() const { return as<Null>() != nullptr; }
};

inline std::span<const Value> Nested::items() const { return {first, size}; }

using Row = std::span<const Value>;

// Holds what one row's values point to. It keeps its memory from row to row.
class Arena {
 public:
  std::string& new_text();
  std::span<Value> new_values(std::size_t count);
  void clear();

 private:
  std::deque<std::string> texts_;
  std::size_t texts_used_ = 0;
  std::vector<std::vector<Value>> lists_;
};

std::int64_t ticks_per_second(TimeUnit unit);

}  // namespace tablecast
