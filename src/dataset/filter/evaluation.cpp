#include "dataset/filter/evaluation.h"

#include <algorithm>
#include <string_view>

namespace tablecast::dataset::filter {
namespace {

namespace sql = connect::sql;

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

Operand operand_of(const sql::Value& value) {
  if (const auto* text = value.as<sql::Text>()) return text->text;
  if (const auto* integer = value.as<sql::Integer>()) return Number{integer->number};
  if (const auto* real = value.as<double>()) return or_null(Number::of(*real));
  if (const auto* decimal = value.as<sql::Decimal>()) return or_null(Number::parse(decimal->digits));
  if (const auto* truth = value.as<bool>()) return *truth;
  if (const auto* date = value.as<sql::Date>()) return Instant::of({date->days * sql::seconds_per_day});
  if (const auto* moment = value.as<sql::Moment>()) return Instant::of(moment->ticks);
  if (const auto* bytes = value.as<sql::Bytes>()) return bytes->bytes;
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

}  // namespace

bool holds(const Node& condition, const Sides& sides) {
  const auto result = evaluate(condition, sides);
  const auto* truth = std::get_if<bool>(&result);
  return truth != nullptr && *truth;
}

}  // namespace tablecast::dataset::filter
