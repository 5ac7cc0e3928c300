// Type inference. A profile sums up every value of a column, and names the narrowest type that changes none of them.
//
// Profiles merge in any order, so parts of a file, and files of a slot, can be read apart.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "connect/format/number_text.h"
#include "connect/format/time_text.h"
#include "model/schema.h"

namespace tablecast::connect {

class ValueProfile {
 public:
  // Takes whatever `text` looks like. Empty text says nothing.
  void add(std::string_view text, bool parse_dates);
  // Takes `value` as text, whatever it looks like.
  void add_text(std::string_view value);
  // Takes a value as a spreadsheet stores it, in which a point can only be the decimal mark.
  void add_stored(std::string_view value);
  void merge(const ValueProfile& other);

  bool is_empty() const { return seen_ == 0; }
  // If so, no further value can change the type.
  bool is_text() const { return saw(text); }

  // Whether these are numbers in which a comma can only be the decimal mark.
  bool proves_decimal_comma() const;
  bool proves_decimal_point() const { return is_numeric() && saw(sure_point); }
  bool has_stored_numbers() const { return saw(stored_point); }
  // Fixes the column's decimal mark, given its file's, and returns it. Numbers with the other mark make it text.
  char settle_mark(bool file_has_decimal_commas);
  bool has_groups() const { return saw(sure_groups); }
  DayOrder day_order() const;

  // Text if there are no values.
  ColumnType type() const;
  // The same, but a batch of no values, or of whole numbers after fractions, keeps the type that the column had before.
  ColumnType type_following(std::string_view column, const Schema& earlier) const;
  // Why values that look like numbers or dates stay text, if they do.
  std::optional<std::string> why_text() const;

 private:
  enum Trait : std::uint32_t {
    // The kinds of value.
    text = 1U << 0,
    boolean = 1U << 1,
    integer = 1U << 2,  // Of 64 bits.
    other_number = 1U << 3,
    non_finite = 1U << 4,
    date = 1U << 5,
    wall_clock = 1U << 6,
    instant = 1U << 7,
    time_of_day = 1U << 8,
    kinds = (1U << 9) - 1,
    // Of numbers.
    lost_in_double = 1U << 9,
    long_integer = 1U << 10,
    point = 1U << 11,
    sure_point = 1U << 12,
    comma = 1U << 13,
    sure_comma = 1U << 14,
    foreign_mark = 1U << 15,
    sure_groups = 1U << 16,    // 1,234.5
    unsure_groups = 1U << 17,  // 1,234,567 may be a list, and 1.234.567 a code.
    // Of dates and times.
    either_order = 1U << 18,
    day_first = 1U << 19,
    month_first = 1U << 20,
    nanoseconds = 1U << 21,
    far_date = 1U << 22,  // Out of the range of a timestamp in nanoseconds.
    // Of a spreadsheet.
    stored_point = 1U << 23,
  };

  bool saw(std::uint32_t traits) const { return (seen_ & traits) != 0; }
  bool saw_only(std::uint32_t allowed) const { return saw(allowed) && !saw(kinds & ~allowed); }
  bool is_numeric() const { return saw(integer | other_number) && saw_only(integer | other_number | non_finite); }
  bool lacks_day_order() const { return saw(either_order | day_first) && day_order() == DayOrder::unknown; }
  bool fits_double() const { return is_numeric() && !saw(lost_in_double | long_integer | foreign_mark); }
  void add_number(const NumberText& number);
  bool add_if_grouped(std::string_view value);
  void add_time(const TimeText& time);
  ColumnType number_type() const;
  ColumnType time_type() const;

  std::uint32_t seen_ = 0;
  std::int64_t whole_digits_ = 0;
  std::int64_t fraction_digits_ = 0;
  std::string first_text_;
};

}  // namespace tablecast::connect
