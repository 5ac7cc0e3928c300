// Chooses a frame's type for a column of numbers to which its database gives no fixed scale.
//
// It is a decimal of 38 digits, with the scale that its values need and at least the scale that it had before. Where 38
// digits cannot hold them all it is text. A float would round, and a fixed scale would refuse some values.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "value/value.h"

namespace tablecast::db {

// What a reader gives as such a column's type, or as that of its items or fields. No frame has it.
inline ColumnType growing_decimal() { return {.kind = TypeKind::decimal, .precision = 0}; }
bool has_growing_decimal(const ColumnType& type);

// By column, with a dot before each item or field: "prices.item".
using Scales = std::map<std::string, int, std::less<>>;

std::string numbers_as_text_warning(std::string_view column, std::string_view cause);

class GrowingType {
 public:
  GrowingType(const Column& column, const Scales& earlier);

  // Returns whether the settled type may have changed.
  bool see(const Value& value);
  // Makes it hold every value of `type`, one of its own forms, with no fewer decimals.
  void hold(const ColumnType& type);

  ColumnType as_text() const { return type(true); }       // Holds any value.
  ColumnType settled() const { return type(is_text()); }  // Holds those that were seen.
  bool is_text() const;
  std::string warning() const;  // If it is text.
  void keep_scales(Scales& scales) const;
  // The digits before the point, which padding must leave room for as long as those values are in use.
  void keep_whole_digits(Scales& digits) const;
  void hold_whole_digits(const Scales& digits);

 private:
  ColumnType type(bool as_text) const;
  int scale() const;

  std::string path_;
  ColumnType declared_;
  bool grows_;
  std::vector<GrowingType> children_;  // None unless something in them grows.
  int earlier_scale_ = 0;
  int whole_digits_ = 0;
  int needed_scale_ = 0;
  int written_scale_ = 0;  // With trailing zeros.
  std::string odd_value_;  // The first that is no plain number.
};

}  // namespace tablecast::db
