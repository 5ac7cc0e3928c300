#include "connect/format/value_profile.h"

#include <algorithm>

#include "connect/format/cell_array.h"

namespace tablecast::connect {
namespace {

constexpr int decimal_digits = 38;

bool fits_int64(const NumberText& number) {
  const std::string_view extreme = number.sign == '-' ? "9223372036854775808" : "9223372036854775807";
  return number.whole.size() < extreme.size() || (number.whole.size() == extreme.size() && number.whole <= extreme);
}

}  // namespace

void ValueProfile::add(std::string_view value, bool parse_dates) {
  if (value.empty()) return;
  if (const auto number = scan_number(value); number && !number->is_code()) {
    add_number(*number);
  } else if (const auto time = parse_dates ? scan_time(value) : std::nullopt) {
    add_time(*time);
  } else if (scan_boolean(value)) {
    seen_ |= boolean;
  } else if (scan_non_finite(value)) {
    seen_ |= non_finite;
  } else if (!add_if_grouped(value)) {
    add_text(value);
  }
}

void ValueProfile::add_text(std::string_view value) {
  if (!is_text()) first_text_ = excerpt(value);
  seen_ |= text;
}

void ValueProfile::add_stored(std::string_view value) {
  add(value, true);
  if (value.contains('.') && saw(point)) seen_ |= sure_point | stored_point;
}

bool ValueProfile::add_if_grouped(std::string_view value) {
  for (const char mark : {'.', ','}) {
    const auto plain = without_groups(value, mark);
    const auto number = plain ? scan_number(*plain) : std::nullopt;
    if (!number) continue;
    add_number(*number);
    seen_ |= number->mark != 0 ? sure_groups : unsure_groups;
    if (value.contains(mark == '.' ? ',' : '.')) seen_ |= mark == '.' ? comma : point;
    return true;
  }
  return false;
}

void ValueProfile::add_number(const NumberText& number) {
  const bool is_whole = number.mark == 0 && !number.has_exponent && (number.sign == 0 || number.whole != "0");
  if (!is_whole) {
    seen_ |= other_number;
  } else {
    seen_ |= fits_int64(number) ? integer : other_number | long_integer;
  }
  if (number.mark == '.') seen_ |= number.may_be_grouped() ? point : point | sure_point;
  if (number.mark == ',') seen_ |= number.may_be_grouped() ? comma : comma | sure_comma;
  if (!saw(lost_in_double) && !survives_double(number)) seen_ |= lost_in_double;
  whole_digits_ = std::max(whole_digits_, (number.whole == "0" ? 0 : std::ssize(number.whole)) + number.exponent);
  fraction_digits_ = std::max(fraction_digits_, std::ssize(number.fraction) - number.exponent);
}

void ValueProfile::add_time(const TimeText& time) {
  using namespace std::chrono_literals;
  if (time.time && *time.time % 1us != 0ns) seen_ |= nanoseconds;
  if (!time.has_date()) {
    seen_ |= time_of_day;
    return;
  }
  const Trait with_time = time.offset ? instant : wall_clock;
  seen_ |= time.time ? with_time : date;
  if (!time.day_first || !time.month_first) {
    seen_ |= time.day_first ? day_first : month_first;
  } else if (time.day_first != time.month_first) {
    seen_ |= either_order;
  }
  const auto day = time.day_first ? *time.day_first : *time.month_first;
  if (day < std::chrono::sys_days(1678y / 1 / 1) || day >= std::chrono::sys_days(2262y / 1 / 1)) seen_ |= far_date;
}

void ValueProfile::merge(const ValueProfile& other) {
  if (!is_text()) first_text_ = other.first_text_;
  seen_ |= other.seen_;
  whole_digits_ = std::max(whole_digits_, other.whole_digits_);
  fraction_digits_ = std::max(fraction_digits_, other.fraction_digits_);
}

bool ValueProfile::proves_decimal_comma() const {
  return is_numeric() && saw(sure_comma) && !saw(has_groups() ? sure_point : point);
}

char ValueProfile::settle_mark(bool file_has_decimal_commas) {
  if (has_groups()) {
    // One number with both kinds of separator settles the rest, such as 1,234.
    if (saw(sure_point) && saw(sure_comma)) seen_ |= foreign_mark;
    return saw(sure_comma) ? ',' : '.';
  }
  const bool uses_comma = file_has_decimal_commas && (saw(comma) || !saw(sure_point));
  if (saw(unsure_groups | (uses_comma ? point : comma))) seen_ |= foreign_mark;
  return uses_comma ? ',' : '.';
}

DayOrder ValueProfile::day_order() const {
  if (saw(day_first) == saw(month_first)) return DayOrder::unknown;
  return saw(day_first) ? DayOrder::day_first : DayOrder::month_first;
}

ColumnType ValueProfile::type() const {
  if (saw_only(boolean)) return {TypeKind::boolean};
  return is_numeric() ? number_type() : time_type();
}

ColumnType ValueProfile::type_following(std::string_view column, const Schema& earlier) const {
  const auto before = std::ranges::find(earlier, column, &Column::name);
  if (before == earlier.end() || !is_spelled_in_text(before->type)) return type();
  return is_empty() || (before->type.kind == TypeKind::float64 && fits_double()) ? before->type : type();
}

ColumnType ValueProfile::number_type() const {
  if (saw_only(integer) && !saw(foreign_mark)) return {TypeKind::int64};
  if (fits_double()) return {TypeKind::float64};
  if (saw(non_finite | foreign_mark) || whole_digits_ + fraction_digits_ > decimal_digits) return {TypeKind::string};
  return {.kind = TypeKind::decimal, .precision = decimal_digits, .scale = static_cast<int>(fraction_digits_)};
}

ColumnType ValueProfile::time_type() const {
  if (lacks_day_order()) return {TypeKind::string};
  if (saw_only(date)) return {TypeKind::date};
  if (saw(nanoseconds)) {
    if (!saw_only(date | wall_clock) || saw(far_date)) return {TypeKind::string};
    return {.kind = TypeKind::timestamp, .unit = TimeUnit::nano};
  }
  if (saw_only(date | wall_clock)) return {TypeKind::timestamp};
  if (saw_only(instant)) return {.kind = TypeKind::timestamp, .zone = "UTC"};
  return {saw_only(time_of_day) ? TypeKind::time : TypeKind::string};
}

std::optional<std::string> ValueProfile::why_text() const {
  if (is_text() && saw(integer | other_number | date | wall_clock | instant)) {
    return formatted("it holds '{}'. If that stands for no value, add it to null_values", first_text_);
  }
  if (is_numeric() && saw(foreign_mark)) {
    return "a separator in its numbers may mark decimals, thousands or a list. If commas mark decimals, set "
           "decimal_comma";
  }
  if (saw_only(date | wall_clock | instant) && lacks_day_order()) {
    return "its dates do not show whether the day or the month comes first. Parse it with str.to_date(format)";
  }
  return std::nullopt;
}

}  // namespace tablecast::connect
