#include "db/growing_type.h"

#include <algorithm>

#include "base/format.h"
#include "value/number_text.h"
#include "value/value_text.h"

namespace tablecast::db {
namespace {

// Trailing zeros count, so that 10.00 and then 10.25 have one type. Past those of a quotient they only take up room.
constexpr int most_padded_scale = 20;

}  // namespace

bool has_growing_decimal(const ColumnType& type) {
  return type == growing_decimal() || std::ranges::any_of(type.children, has_growing_decimal, &Column::type);
}

std::string numbers_as_text_warning(std::string_view column, std::string_view cause) {
  return formatted(
      "Column '{}' is left as text, as {}. Its numbers sort as text does: choose its type in schema_overrides", column,
      cause);
}

GrowingType::GrowingType(const Column& column, const Scales& earlier)
    : path_(column.name), declared_(column.type), grows_(column.type == growing_decimal()) {
  if (const auto found = earlier.find(path_); found != earlier.end()) earlier_scale_ = needed_scale_ = found->second;
  if (!has_growing_decimal(declared_)) return;
  for (const auto& [name, type] : declared_.children) children_.emplace_back(Column{path_ + "." + name, type}, earlier);
}

bool GrowingType::see(const Value& value) {
  if (const auto* nested = value.as<Nested>(); nested != nullptr && !children_.empty()) {
    bool has_grown = false;
    for (std::size_t i = 0; i < nested->size; ++i) {
      has_grown |= children_.at(nested->fields ? i : 0).see(nested->items()[i]);
    }
    return has_grown;
  }
  if (!grows_ || value.is_null() || !odd_value_.empty()) return false;
  std::string spelled;
  if (!value.as<Decimal>()) append_text(spelled, value);
  const std::string_view text = value.as<Decimal>() ? value.as<Decimal>()->digits : spelled;
  const auto digits = Digits::parse(text);
  if (!digits) {
    odd_value_ = shown(value);
    return true;
  }
  const auto raise = [](int& most, std::size_t count) {
    return std::exchange(most, std::max(most, static_cast<int>(count))) < static_cast<int>(count);
  };
  const auto point = text.find('.');
  bool has_grown = raise(whole_digits_, digits->whole.size());
  has_grown |= raise(needed_scale_, digits->fraction.size());
  has_grown |= point != std::string_view::npos && raise(written_scale_, text.size() - point - 1);
  return has_grown;
}

void GrowingType::hold(const ColumnType& type) {
  for (std::size_t i = 0; i < children_.size(); ++i) children_[i].hold(type.children.at(i).type);
  if (!grows_) return;
  if (type.kind == TypeKind::decimal) {
    earlier_scale_ = needed_scale_ = std::max(needed_scale_, type.scale);
  } else if (!is_text()) {
    odd_value_ = "an earlier value";
  }
}

bool GrowingType::is_text() const {
  return !odd_value_.empty() || whole_digits_ + needed_scale_ > most_decimal_digits ||
         std::ranges::any_of(children_, &GrowingType::is_text);
}

int GrowingType::scale() const {
  return std::max(needed_scale_, std::min({written_scale_, most_padded_scale, most_decimal_digits - whole_digits_}));
}

ColumnType GrowingType::type(bool as_text) const {
  if (grows_ && as_text) return {TypeKind::string};
  if (grows_) return {TypeKind::decimal, most_decimal_digits, scale()};
  ColumnType type = declared_;
  for (std::size_t i = 0; i < children_.size(); ++i) type.children[i].type = children_[i].type(as_text);
  return type;
}

std::string GrowingType::warning() const {
  if (const auto child = std::ranges::find_if(children_, &GrowingType::is_text); child != children_.end()) {
    return child->warning();
  }
  if (!odd_value_.empty()) return numbers_as_text_warning(path_, formatted("no decimal holds {}", odd_value_));
  return numbers_as_text_warning(
      path_, formatted("its values{} need {} digits before the point and {} after it, and a decimal has {} in all",
                       needed_scale_ > 0 && needed_scale_ == earlier_scale_ ? ", with earlier ones," : "",
                       whole_digits_, needed_scale_, most_decimal_digits));
}

void GrowingType::keep_scales(Scales& scales) const {
  for (const auto& child : children_) child.keep_scales(scales);
  if (grows_) scales[path_] = is_text() ? earlier_scale_ : scale();
}

void GrowingType::keep_whole_digits(Scales& digits) const {
  for (const auto& child : children_) child.keep_whole_digits(digits);
  if (grows_) digits[path_] = whole_digits_;
}

void GrowingType::hold_whole_digits(const Scales& digits) {
  for (auto& child : children_) child.hold_whole_digits(digits);
  if (const auto found = digits.find(path_); grows_ && found != digits.end()) {
    whole_digits_ = std::max(whole_digits_, found->second);
  }
}

}  // namespace tablecast::db
