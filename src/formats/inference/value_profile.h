// Type inference. A profile sums up every value of a column, and names the narrowest type that changes none of them.
//
// Profiles merge in any order, so parts of a file, and files that share a schema, can be read apart.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/calendar.h"
#include "formats/number_text.h"
#include "formats/read_options.h"
#include "model/schema.h"

namespace tablecast::formats {

class ValueProfile {
 public:
  // Takes whatever `text` looks like. Empty text says nothing.
  void add(std::string_view text, bool parse_dates);
  // Takes `value` as text, whatever it looks like.
  void add_text(std::string_view value);
  // Takes what its file marks as text, which it stays unless an option asks for dates or numbers.
  void add_typed_text(std::string_view value, bool parse_dates, bool parse_numbers);
  // Takes a value as a spreadsheet or JSON stores it, in which a point can only be the decimal mark.
  void add_stored(std::string_view value);
  void merge(const ValueProfile& other);

  bool is_empty() const { return seen_ == 0; }
  // If so, further values cannot change the type, and are unlikely to call for a warning. One text that keeps coming
  // may stand for no value, so it is given longer.
  bool is_plainly_text() const { return texts_ > values_ + (saw(varied_text) ? 100 : 10'000); }

  // Whether these are numbers in which a comma can only be the decimal mark.
  bool proves_decimal_comma() const;
  bool proves_decimal_point() const { return is_numeric() && saw(sure_point); }
  // Whether these are numbers in which each point may as well part thousands, as in 1.200.
  bool has_doubtful_points() const { return is_numeric() && saw(point) && !saw(sure_point | sure_groups); }
  bool has_integers() const { return saw(integer); }
  // A program that prints 950 prints 1.2, and not 1.200.
  bool has_padded_fractions() const { return saw(padded_fraction); }
  // As 950 is, and 1950 is not: such numbers would stand beside thousands that have a separator.
  bool has_integers_just_below_thousand() const { return saw(hundreds) && !saw(bare_thousands); }
  bool has_stored_numbers() const { return saw(stored_point); }
  // Fixes the column's decimal mark, given its file's, and returns it. Numbers with the other mark make it text.
  char settle_mark(bool file_has_decimal_commas);
  // The same where an option names the mark, so that the other one may part thousands.
  char follow_mark(bool decimal_commas, bool has_given_type);
  bool has_groups() const { return saw(sure_groups); }
  DayOrder day_order() const;

  // Text if there are no values.
  ColumnType type() const;
  // The same, but a batch of no values, or of whole numbers after fractions, keeps the type that the column had before.
  ColumnType type_following(std::string_view column, const Schema& earlier) const;
  // Why values that look like numbers or dates stay text, and the cure. Only for a column whose type is text.
  std::optional<std::string> why_text(const ReadOptions& options, bool is_json) const;

 private:
  using Traits = std::uint64_t;
  enum Trait : Traits {
    // The kinds of value.
    text = 1UL << 0,
    boolean = 1UL << 1,
    integer = 1UL << 2,  // Of 64 bits.
    other_number = 1UL << 3,
    non_finite = 1UL << 4,
    date = 1UL << 5,
    wall_clock = 1UL << 6,
    instant = 1UL << 7,
    time_of_day = 1UL << 8,
    kinds = (1UL << 9) - 1,
    // Of numbers.
    lost_in_double = 1UL << 9,
    long_integer = 1UL << 10,
    exponent = 1UL << 11,
    scientific = 1UL << 12,  // 1.5e3 or 1E-05
    maybe_code = 1UL << 13,  // 12E3
    // Of their separators.
    point = 1UL << 14,
    sure_point = 1UL << 15,
    comma = 1UL << 16,
    sure_comma = 1UL << 17,
    foreign_mark = 1UL << 18,
    padded_fraction = 1UL << 19,
    ungrouped = 1UL << 20,
    sure_groups = 1UL << 21,    // 1,234.5
    unsure_groups = 1UL << 22,  // 1,234,567 may be a list, and 1.234.567 a code.
    point_groups = 1UL << 23,
    comma_groups = 1UL << 24,
    // Of dates and times.
    either_order = 1UL << 25,
    day_first = 1UL << 26,
    month_first = 1UL << 27,
    nanoseconds = 1UL << 28,
    far_date = 1UL << 29,  // Out of the range of a timestamp in nanoseconds.
    // Of a file that tells text from numbers.
    stored_point = 1UL << 30,
    typed_as_text = 1UL << 31,
    sure_number = 1UL << 32,  // Stored as one, or spelled with the mark that an option names.
    // Of text.
    varied_text = 1UL << 33,
    // Of typed text, where an option asks for dates or numbers.
    blank_date = 1UL << 34,
    blank_number = 1UL << 35,
    parsed = 1UL << 36,
    // Of whole numbers with no separator.
    hundreds = 1UL << 37,
    bare_thousands = 1UL << 38,
  };

  bool saw(Traits traits) const { return (seen_ & traits) != 0; }
  bool saw_only(Traits allowed) const { return saw(allowed) && !saw(kinds & ~allowed); }
  bool is_numeric() const { return saw(integer | other_number) && saw_only(integer | other_number | non_finite); }
  bool lacks_day_order() const { return saw(either_order | day_first) && day_order() == DayOrder::unknown; }
  bool fits_double() const { return is_numeric() && !saw(lost_in_double | long_integer | foreign_mark); }
  bool may_be_codes() const { return saw(maybe_code) && !saw(scientific | point | comma | sure_number); }
  bool is_digits_typed_as_text() const { return saw(typed_as_text) && !saw(sure_number); }
  // Blank text is no value only among texts that are read as dates or numbers.
  bool has_blank_text() const { return saw(blank_date | blank_number) && !saw(parsed); }
  void add_spelled_number(std::string_view value, const NumberText& number);
  void add_number(const NumberText& number);
  void add_mark(const NumberText& number);
  bool add_if_grouped(std::string_view value);
  void add_time(const TimeText& time);
  ColumnType number_type() const;
  ColumnType time_type() const;
  std::optional<std::string> why_holds_text(const ReadOptions& options, bool is_json) const;

  Traits seen_ = 0;
  std::int64_t values_ = 0;  // Numbers, times and truth values.
  std::int64_t texts_ = 0;
  std::int64_t whole_digits_ = 0;
  std::int64_t fraction_digits_ = 0;
  std::string first_text_;  // That is no code.
};

}  // namespace tablecast::formats
