#include "formats/inference/value_profile.h"

#include <algorithm>

#include "formats/cell_array.h"

namespace tablecast::formats {
namespace {

bool fits_int64(const NumberText& number) {
  const std::string_view extreme = number.sign == '-' ? "9223372036854775808" : "9223372036854775807";
  return number.whole.size() < extreme.size() || (number.whole.size() == extreme.size() && number.whole <= extreme);
}

// Such as "E0134", of a number with no decimal mark.
std::string_view exponent_text(const NumberText& number) { return number.magnitude.substr(number.whole.size()); }

bool has_signed_exponent(const NumberText& number) {
  return exponent_text(number).find_first_of("+-") != std::string_view::npos;
}

// No program prints a number as 32E0134.
bool has_padded_exponent(const NumberText& number) {
  return number.has_exponent && number.mark == 0 && exponent_text(number).size() > 2 && exponent_text(number)[1] == '0';
}

// As 1/30/26, whose year could be any of its parts.
bool is_short_date(std::string_view text) {
  const auto date = text.substr(0, text.find(' '));
  const auto last = date.find_last_of("/.-");
  if (last == std::string_view::npos || date.size() - last != 3) return false;
  return scan_time(formatted("{}20{}", date.substr(0, last + 1), date.substr(last + 1))).has_value();
}

}  // namespace

void ValueProfile::add(std::string_view value, bool parse_dates) {
  if (value.empty()) return;
  if (const auto number = scan_number(value)) {
    add_spelled_number(value, *number);
  } else if (const auto time = parse_dates ? scan_time(value) : std::nullopt) {
    add_time(*time);
  } else if (scan_boolean(value)) {
    seen_ |= boolean;
    ++values_;
  } else if (scan_non_finite(value)) {
    seen_ |= non_finite;
  } else if (!add_if_grouped(value)) {
    add_text(value);
  }
}

void ValueProfile::add_text(std::string_view value) {
  if (first_text_.empty()) first_text_ = value.empty() ? R"("")" : excerpt(value);
  seen_ |= value == first_text_ ? text : text | varied_text;
  ++texts_;
}

void ValueProfile::add_typed_text(std::string_view value, bool parse_dates, bool parse_numbers) {
  if (value.empty() && (parse_dates || parse_numbers)) {
    if (parse_dates) seen_ |= blank_date;
    if (parse_numbers) seen_ |= blank_number;
    return;
  }
  if (const auto time = parse_dates ? scan_time(value) : std::nullopt) {
    seen_ |= parsed;
    return add_time(*time);
  }
  if (const auto number = parse_numbers ? scan_number(value) : std::nullopt) {
    add_spelled_number(value, *number);
  } else if (!parse_numbers || !add_if_grouped(value)) {
    return add_text(value);
  }
  seen_ |= typed_as_text | parsed;
}

void ValueProfile::add_stored(std::string_view value) {
  const auto number = scan_number(value);
  if (!number) return add(value, true);
  add_number(*number);
  seen_ |= number->mark == 0 ? sure_number : sure_number | stored_point;
}

void ValueProfile::add_spelled_number(std::string_view value, const NumberText& number) {
  if (number.sign == '+') return add_text(value);
  if (number.is_code() || has_padded_exponent(number)) {
    seen_ |= text | varied_text;
    ++texts_;
    return;
  }
  add_number(number);
  add_mark(number);
  seen_ |= ungrouped;
  if (number.mark == 0 && number.whole.size() >= 3) seen_ |= number.whole.size() == 3 ? hundreds : bare_thousands;
  if (!number.has_exponent) return;
  if (number.mark != 0 || (number.whole.size() == 1 && has_signed_exponent(number))) {
    seen_ |= scientific;
  } else if (number.whole.size() > 1 || exponent_text(number).front() == 'E' || exponent_text(number).size() > 3) {
    seen_ |= maybe_code;
  }
}

bool ValueProfile::add_if_grouped(std::string_view value) {
  for (const char mark : {'.', ','}) {
    const auto plain = without_groups(value, mark);
    const auto number = plain ? scan_number(*plain) : std::nullopt;
    if (!number) continue;
    add_number(*number);
    add_mark(*number);
    seen_ |= number->mark != 0 ? sure_groups : unsure_groups;
    if (value.contains(mark == '.' ? ',' : '.')) seen_ |= mark == '.' ? comma | comma_groups : point | point_groups;
    return true;
  }
  return false;
}

void ValueProfile::add_number(const NumberText& number) {
  const bool is_whole = number.mark == 0 && !number.has_exponent && (number.sign == 0 || number.whole != "0");
  if (!is_whole) {
    seen_ |= number.has_exponent ? other_number | exponent : other_number;
  } else {
    seen_ |= fits_int64(number) ? integer : other_number | long_integer;
  }
  if (!saw(lost_in_double) && !survives_double(number)) seen_ |= lost_in_double;
  whole_digits_ = std::max(whole_digits_, (number.whole == "0" ? 0 : std::ssize(number.whole)) + number.exponent);
  fraction_digits_ = std::max(fraction_digits_, std::ssize(number.fraction) - number.exponent);
  ++values_;
}

void ValueProfile::add_mark(const NumberText& number) {
  if (number.mark == 0) return;
  if (!number.may_be_grouped()) {
    seen_ |= number.mark == '.' ? point | sure_point : comma | sure_comma;
    return;
  }
  seen_ |= number.mark == '.' ? point : comma;
  if (number.fraction.back() == '0') seen_ |= padded_fraction;
}

void ValueProfile::add_time(const TimeText& time) {
  using namespace std::chrono_literals;
  ++values_;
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
  if (first_text_.empty()) first_text_ = other.first_text_;
  if (!other.first_text_.empty() && other.first_text_ != first_text_) seen_ |= varied_text;
  seen_ |= other.seen_;
  values_ += other.values_;
  texts_ += other.texts_;
  whole_digits_ = std::max(whole_digits_, other.whole_digits_);
  fraction_digits_ = std::max(fraction_digits_, other.fraction_digits_);
}

bool ValueProfile::proves_decimal_comma() const {
  return is_numeric() && saw(sure_comma) && !saw(has_groups() ? sure_point : point);
}

char ValueProfile::settle_mark(bool file_has_decimal_commas) {
  if (has_groups()) {
    // One number with both kinds of separator settles the rest, such as 1,234.
    if (saw(sure_comma) ? saw(sure_point | comma_groups) : saw(point_groups)) seen_ |= foreign_mark;
    return saw(sure_comma) ? ',' : '.';
  }
  const bool uses_comma = file_has_decimal_commas && (saw(comma) || !saw(sure_point));
  if (saw(unsure_groups | (uses_comma ? point : comma))) seen_ |= foreign_mark;
  return uses_comma ? ',' : '.';
}

char ValueProfile::follow_mark(bool decimal_commas, bool has_given_type) {
  const Trait own = decimal_commas ? comma : point;
  const Trait other = decimal_commas ? point : comma;
  if (saw(own) || has_groups()) seen_ |= sure_number;
  const bool contradicts = saw(decimal_commas ? sure_point | comma_groups : sure_comma | point_groups);
  // With no plain number beside them, 192.168.100.200 and 555 123 456 are likelier an address and a telephone.
  if (has_groups() || contradicts || !saw(other | unsure_groups) || !(saw(ungrouped) || has_given_type)) {
    return settle_mark(decimal_commas);
  }
  constexpr std::int64_t two_groups = 6;
  seen_ |= sure_groups | sure_number;
  whole_digits_ = std::max(whole_digits_, two_groups);
  if (!saw(own | exponent | long_integer | stored_point)) seen_ = (seen_ & ~Traits{other_number}) | integer;
  return decimal_commas ? ',' : '.';
}

DayOrder ValueProfile::day_order() const {
  if (saw(day_first) == saw(month_first)) return DayOrder::unknown;
  return saw(day_first) ? DayOrder::day_first : DayOrder::month_first;
}

ColumnType ValueProfile::type() const {
  if (has_blank_text()) return {TypeKind::string};
  if (saw_only(boolean)) return {TypeKind::boolean};
  if (may_be_codes() || is_digits_typed_as_text()) return {TypeKind::string};
  return is_numeric() ? number_type() : time_type();
}

ColumnType ValueProfile::type_following(std::string_view column, const Schema& earlier) const {
  const auto before = std::ranges::find(earlier, column, &Column::name);
  if (before == earlier.end() || !is_spelled_in_text(before->type)) return type();
  if (has_blank_text()) {
    const auto kind = before->type.kind;
    const bool is_time = kind == TypeKind::date || kind == TypeKind::time || kind == TypeKind::timestamp;
    const bool was_parsed = kind != TypeKind::boolean && saw(is_time ? blank_date : blank_number);
    return was_parsed && !saw(kinds) ? before->type : type();
  }
  return is_empty() || (before->type.kind == TypeKind::float64 && fits_double()) ? before->type : type();
}

ColumnType ValueProfile::number_type() const {
  if (saw_only(integer) && !saw(foreign_mark)) return {TypeKind::int64};
  if (fits_double()) return {TypeKind::float64};
  if (saw(non_finite | foreign_mark) || whole_digits_ + fraction_digits_ > most_decimal_digits)
    return {TypeKind::string};
  return {.kind = TypeKind::decimal, .precision = most_decimal_digits, .scale = static_cast<int>(fraction_digits_)};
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

std::optional<std::string> ValueProfile::why_text(const ReadOptions& options, bool is_json) const {
  if (saw(text)) return why_holds_text(options, is_json);
  if (values_ == 0 || is_digits_typed_as_text()) return std::nullopt;
  if (is_numeric() && saw(foreign_mark)) {
    return "a separator in its numbers may mark decimals, thousands or a list. Set decimal_comma: True reads 1.200 as "
           "1200 and 1,5 as 1.5; False reads 1.200 as 1.2 and 1,200 as 1200";
  }
  if (may_be_codes()) return "values such as 12E3 may be codes or numbers. Give its type in schema_overrides";
  if (saw_only(date | wall_clock | instant) && lacks_day_order()) {
    return "its dates do not show whether the day or the month comes first. Parse it with str.to_date(format)";
  }
  return "no other type holds all its values exactly. Give its type in schema_overrides";
}

std::optional<std::string> ValueProfile::why_holds_text(const ReadOptions& options, bool is_json) const {
  const auto& value = first_text_;
  const auto with = [&](std::string_view cure) { return formatted("it holds '{}'. {}", value, cure); };
  // A stray number among names is no news, and nor is a code such as 007.
  const bool is_odd = !value.empty() && values_ > 0 && (values_ >= texts_ || !saw(varied_text));
  const bool is_amount = scan_amount(value, '.') || scan_amount(value, ',');
  if (is_amount && (has_unit_sign(value) || (is_odd && (value.ends_with(')') || value.ends_with('-'))))) {
    return with("Make it pl.String in schema_overrides, and convert it in the function");
  }
  // JSON often keeps exact decimals in strings.
  const bool has_mark = value.contains(',') || (value.contains('.') && !is_json);
  if (is_amount && !options.decimal_comma && value.front() != '+' && (is_odd || has_mark)) {
    return with("If that is a number, set decimal_comma to True or False");
  }
  if (options.try_parse_dates && is_short_date(value)) {
    return with(
        "Its year has two digits, so make it pl.String in schema_overrides, and parse it with str.to_date(format)");
  }
  if (!is_odd) return std::nullopt;
  if (scan_time(value)) return with("If that is a date or a time, set try_parse_dates");
  if (is_amount || is_json) return with("Give its type in schema_overrides");
  return with("If that stands for no value, add it to null_values. Else make it pl.String in schema_overrides");
}

}  // namespace tablecast::formats
