#include "dataset/filter/filter.h"

#include <algorithm>
#include <charconv>
#include <span>
#include <string_view>
#include <vector>

#include "dataset/filter/parser.h"
#include "dataset/filter/tree.h"
#include "value/calendar.h"
#include "value/number_text.h"
#include "value/value.h"

namespace tablecast::dataset::filter {
namespace {

// Where each Field::Side reads from. Every field of an empty row is null.
struct Sides {
  Row either;
  Row before;
  Row after;
};

// A condition is true or false, never unknown. No value makes it fail.
bool holds(const Node& condition, const Sides& sides);

// A Constant that borrows its text, or a result of arithmetic. The kinds are in the same order.
using Operand = std::variant<std::monostate, bool, Number, std::string_view, Instant, Fraction>;

template <typename Kind>
Operand or_null(std::optional<Kind> value) {
  return value ? Operand(std::move(*value)) : Operand();
}

Operand operand_of(const Constant& constant) {
  if (const auto* text = std::get_if<std::string>(&constant)) return std::string_view(*text);
  if (const auto* number = std::get_if<Number>(&constant)) return *number;
  if (const auto* instant = std::get_if<Instant>(&constant)) return *instant;
  if (const auto* truth = std::get_if<bool>(&constant)) return *truth;
  return {};
}

Operand operand_of(const Value& value) {
  if (const auto* text = value.as<Text>()) return text->text;
  if (const auto* integer = value.as<Integer>()) return Number{integer->number};
  if (const auto* real = value.as<double>()) return or_null(Number::of(*real));
  if (const auto* decimal = value.as<Decimal>()) return or_null(Number::parse(decimal->digits));
  if (const auto* truth = value.as<bool>()) return *truth;
  if (const auto* date = value.as<Date>()) return Instant::of({date->days * seconds_per_day});
  if (const auto* moment = value.as<Moment>()) return Instant::of(moment->ticks);
  if (const auto* bytes = value.as<Bytes>()) return bytes->bytes;
  return {};
}

std::optional<Fraction> fraction_of(const Operand& operand) {
  if (const auto* number = std::get_if<Number>(&operand)) return Fraction(*number);
  if (const auto* fraction = std::get_if<Fraction>(&operand)) return *fraction;
  return std::nullopt;
}

bool is_null(const Operand& operand) { return std::holds_alternative<std::monostate>(operand); }

// Null comes first.
std::weak_ordering order(const Operand& left, const Operand& right) {
  if (std::holds_alternative<Fraction>(left) || std::holds_alternative<Fraction>(right)) {
    const auto first = fraction_of(left);
    const auto second = fraction_of(right);
    if (first && second) return first->compare(*second);
  }
  if (left.index() != right.index()) return left.index() <=> right.index();
  if (const auto* text = std::get_if<std::string_view>(&left)) return *text <=> std::get<std::string_view>(right);
  if (const auto* number = std::get_if<Number>(&left)) return *number <=> std::get<Number>(right);
  if (const auto* instant = std::get_if<Instant>(&left)) return *instant <=> std::get<Instant>(right);
  if (const auto* truth = std::get_if<bool>(&left)) return *truth <=> std::get<bool>(right);
  return std::weak_ordering::equivalent;
}

bool compares(Comparison kind, const Operand& left, const Operand& right) {
  if (kind != Comparison::equal && (is_null(left) || is_null(right))) return false;
  const auto outcome = order(left, right);
  switch (kind) {
    case Comparison::less: return std::is_lt(outcome);
    case Comparison::less_or_equal: return std::is_lteq(outcome);
    case Comparison::greater: return std::is_gt(outcome);
    case Comparison::greater_or_equal: return std::is_gteq(outcome);
    case Comparison::equal: break;
  }
  return std::is_eq(outcome);
}

bool is_among(const Operand& value, const std::vector<Constant>& sorted) {
  const auto found = std::ranges::partition_point(
      sorted, [&](const Constant& choice) { return std::is_lt(order(operand_of(choice), value)); });
  return found != sorted.end() && std::is_eq(order(operand_of(*found), value));
}

Operand evaluate(const Node& node, const Sides& sides) {
  const auto operand = [&](std::size_t position) { return evaluate(node.operands[position], sides); };
  if (const auto* constant = node.as<Constant>()) return operand_of(*constant);
  if (const auto* field = node.as<Field>()) {
    const auto row = field->side == Field::Side::either   ? sides.either
                     : field->side == Field::Side::before ? sides.before
                                                          : sides.after;
    return row.empty() ? Operand() : operand_of(row[field->position]);
  }
  if (const auto* kind = node.as<Comparison>()) return compares(*kind, operand(0), operand(1));
  if (const auto* kind = node.as<Logic>()) {
    const auto is_true = [&](const Node& condition) { return holds(condition, sides); };
    if (*kind == Logic::all) return std::ranges::all_of(node.operands, is_true);
    return std::ranges::any_of(node.operands, is_true) == (*kind == Logic::any);
  }
  if (const auto* list = node.as<Membership>()) return is_among(operand(0), list->sorted);
  if (const auto* pattern = node.as<Like>()) {
    const auto value = operand(0);
    const auto* text = std::get_if<std::string_view>(&value);
    return text != nullptr && (*pattern)->matches(*text);
  }
  const auto left = fraction_of(operand(0));
  const auto right = fraction_of(operand(1));
  return left && right ? or_null(left->apply(*node.as<Arithmetic>(), *right)) : Operand();
}

bool holds(const Node& condition, const Sides& sides) {
  const auto result = evaluate(condition, sides);
  const auto* truth = std::get_if<bool>(&result);
  return truth != nullptr && *truth;
}

// Well within what each database takes in one statement.
constexpr std::size_t most_restrictions = 16;
constexpr std::size_t most_choices = 1'000;

std::optional<Value> number_value(const Number& number, const Property& field, Arena& arena) {
  auto& text = arena.new_text();
  if (field.kind == PropertyKind::number) {
    append_integer(text, number.digits);
    text += "e" + std::to_string(number.exponent);
    double real = 0;
    std::from_chars(text.data(), text.data() + text.size(), real);
    if (Number::of(real) == number) return real;
  } else if (const auto unscaled = number.unscaled(field.scale)) {
    if (field.kind == PropertyKind::integer) {
      if (*unscaled >= INT64_MIN && *unscaled <= INT64_MAX) return Integer{*unscaled};
    } else if (Number{*unscaled < 0 ? -*unscaled : *unscaled} < Number{1, field.precision}) {
      append_scaled(text, *unscaled, field.scale);
      return Decimal{text};
    }
  }
  return std::nullopt;
}

std::optional<Value> instant_value(const Instant& instant, const Property& field) {
  const Int128 nanos_per_unit = field.kind == PropertyKind::date ? seconds_per_day * nanos_per_second : 1'000;
  if (instant.nanos % nanos_per_unit != 0) return std::nullopt;
  const auto ticks = Ticks::of(static_cast<std::int64_t>(instant.nanos / 1'000), micros_per_second);
  const auto year = civil_date(day_of(ticks)).year;
  if (year < 1000 || year > 9999) return std::nullopt;  // MySQL's range.
  if (field.kind == PropertyKind::date) return day_of(ticks);
  return Moment{ticks, true};
}

// Nothing unless the field could hold exactly that.
std::optional<Value> value_of(const Constant& constant, const Property& field, Arena& arena) {
  if (const auto* number = std::get_if<Number>(&constant)) return number_value(*number, field, arena);
  if (const auto* instant = std::get_if<Instant>(&constant)) return instant_value(*instant, field);
  if (const auto* truth = std::get_if<bool>(&constant)) return *truth;
  const auto* text = std::get_if<std::string>(&constant);
  if (!text) return std::nullopt;
  if (field.kind == PropertyKind::binary) return Bytes{*text};
  return Text{*text};
}

Restriction::Kind kind_of(Comparison comparison, bool is_field_first) {
  using enum Restriction::Kind;
  switch (comparison) {
    case Comparison::less: return is_field_first ? less : greater;
    case Comparison::less_or_equal: return is_field_first ? less_or_equal : greater_or_equal;
    case Comparison::greater: return is_field_first ? greater : less;
    case Comparison::greater_or_equal: return is_field_first ? greater_or_equal : less_or_equal;
    case Comparison::equal: break;
  }
  return one_of;
}

struct Collector {
  const std::vector<Property>& fields;
  Arena& arena;
  std::vector<Restriction> found;

  void add(const Node& subject, Restriction::Kind kind, std::span<const Constant> constants) {
    const auto* field = subject.as<Field>();
    if (!field || constants.empty() || constants.size() > most_choices || found.size() == most_restrictions) return;
    Restriction restriction{field->position, kind};
    for (const auto& constant : constants) {
      const auto value = value_of(constant, fields[field->position], arena);
      if (!value) return;
      restriction.values.push_back(*value);
    }
    found.push_back(std::move(restriction));
  }

  void visit(const Node& node) {
    if (const auto* logic = node.as<Logic>(); logic && *logic == Logic::all) {
      for (const auto& operand : node.operands) visit(operand);
    } else if (const auto* list = node.as<Membership>()) {
      add(node.operands.front(), Restriction::Kind::one_of, list->sorted);
    } else if (const auto* comparison = node.as<Comparison>()) {
      const auto& left = node.operands.front();
      const auto& right = node.operands.back();
      if (const auto* constant = right.as<Constant>()) add(left, kind_of(*comparison, true), {constant, 1});
      if (const auto* constant = left.as<Constant>()) add(right, kind_of(*comparison, false), {constant, 1});
    }
  }
};

// See Filter::restrictions. The values point into `condition` and `arena`.
std::vector<Restriction> restrictions_of(const Node& condition, const std::vector<Property>& fields, Arena& arena) {
  Collector collector{fields, arena};
  collector.visit(condition);
  return std::move(collector.found);
}

}  // namespace
}  // namespace tablecast::dataset::filter

namespace tablecast::dataset {

struct Filter::Tree {
  filter::Node root;
  Arena arena;
  std::vector<Restriction> restrictions;
};

Filter::Filter(std::string_view text, const ObjectSchema& schema, Use use) {
  auto tree = std::make_shared<Tree>();
  tree->root = filter::parse(text, schema, use);
  if (use == Use::query) tree->restrictions = filter::restrictions_of(tree->root, schema.fields(), tree->arena);
  tree_ = std::move(tree);
}

bool Filter::matches(Row object) const { return matches({}, object); }

bool Filter::matches(Row before, Row after) const {
  const auto passes = [&](Row side) { return !side.empty() && filter::holds(tree_->root, {side, before, after}); };
  return passes(after) || passes(before);
}

const std::vector<Restriction>& Filter::restrictions() const { return tree_->restrictions; }

}  // namespace tablecast::dataset
