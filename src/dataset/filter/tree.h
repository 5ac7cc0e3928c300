// A filter once it is parsed: a tree of operations, whose leaves are constants and fields.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "dataset/filter/number.h"
#include "dataset/filter/pattern.h"

namespace tablecast::dataset::filter {

enum class Type { null, boolean, number, text, moment, binary, json };

// A date or a datetime. A date is its midnight, UTC.
struct Instant {
  Int128 nanos = 0;  // Since 1970.

  static Instant of(const Ticks& ticks) { return {Int128{ticks.seconds} * nanos_per_second + ticks.nanos}; }
  auto operator<=>(const Instant&) const = default;
};

// The first is null. The string is text or bytes.
using Constant = std::variant<std::monostate, bool, Number, std::string, Instant>;

struct Field {
  enum class Side { either, before, after };

  std::size_t position = 0;
  Side side = Side::either;
};

enum class Logic { all, any, negation };
enum class Comparison { equal, less, less_or_equal, greater, greater_or_equal };
struct Membership {
  std::vector<Constant> sorted;
};
using Like = std::shared_ptr<const Pattern>;

struct Node {
  std::variant<Constant, Field, Logic, Comparison, Arithmetic, Membership, Like> what;
  Type type = Type::boolean;
  std::size_t place = 0;
  std::string name;  // Of a field, for errors.
  std::vector<Node> operands;

  template <typename Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&what);
  }
};

}  // namespace tablecast::dataset::filter
