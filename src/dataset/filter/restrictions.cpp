#include "dataset/filter/restrictions.h"

#include <charconv>
#include <span>

#include "value/calendar.h"
#include "value/number_text.h"

namespace tablecast::dataset::filter {
namespace {

namespace sql = connect::sql;

// Well within what each database takes in one statement.
constexpr std::size_t most_restrictions = 16;
constexpr std::size_t most_choices = 1'000;

std::optional<sql::Value> number_value(const Number& number, const Property& field, sql::Arena& arena) {
  auto& text = arena.new_text();
  if (field.kind == PropertyKind::number) {
    sql::append_integer(text, number.digits);
    text += "e" + std::to_string(number.exponent);
    double real = 0;
    std::from_chars(text.data(), text.data() + text.size(), real);
    if (Number::of(real) == number) return real;
  } else if (const auto unscaled = number.unscaled(field.scale)) {
    if (field.kind == PropertyKind::integer) {
      if (*unscaled >= INT64_MIN && *unscaled <= INT64_MAX) return sql::Integer{*unscaled};
    } else if (Number{*unscaled < 0 ? -*unscaled : *unscaled} < Number{1, field.precision}) {
      sql::append_scaled(text, *unscaled, field.scale);
      return sql::Decimal{text};
    }
  }
  return std::nullopt;
}

std::optional<sql::Value> instant_value(const Instant& instant, const Property& field) {
  const sql::Int128 nanos_per_unit =
      field.kind == PropertyKind::date ? sql::seconds_per_day * sql::nanos_per_second : 1'000;
  if (instant.nanos % nanos_per_unit != 0) return std::nullopt;
  const auto ticks = sql::Ticks::of(static_cast<std::int64_t>(instant.nanos / 1'000), sql::micros_per_second);
  const auto year = sql::civil_date(sql::day_of(ticks)).year;
  if (year < 1000 || year > 9999) return std::nullopt;  // MySQL's range.
  if (field.kind == PropertyKind::date) return sql::day_of(ticks);
  return sql::Moment{ticks, true};
}

// Nothing unless the field could hold exactly that.
std::optional<sql::Value> value_of(const Constant& constant, const Property& field, sql::Arena& arena) {
  if (const auto* number = std::get_if<Number>(&constant)) return number_value(*number, field, arena);
  if (const auto* instant = std::get_if<Instant>(&constant)) return instant_value(*instant, field);
  if (const auto* truth = std::get_if<bool>(&constant)) return *truth;
  const auto* text = std::get_if<std::string>(&constant);
  if (!text) return std::nullopt;
  if (field.kind == PropertyKind::binary) return sql::Bytes{*text};
  return sql::Text{*text};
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
  sql::Arena& arena;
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

}  // namespace

std::vector<Restriction> restrictions_of(const Node& condition, const std::vector<Property>& fields,
                                         sql::Arena& arena) {
  Collector collector{fields, arena};
  collector.visit(condition);
  return std::move(collector.found);
}

}  // namespace tablecast::dataset::filter
