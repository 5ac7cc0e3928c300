#include "dataset/filter/typing.h"

#include <algorithm>
#include <array>

#include "base/encoding.h"
#include "base/enum_names.h"
#include "dataset/filter/tokens.h"
#include "value/calendar.h"

namespace tablecast::dataset::filter {
namespace {

constexpr EnumNames<Type, 7> type_names{
    "type", {"null", "true or false", "a number", "text", "a date or datetime", "binary", "JSON"}};

std::string described(const Node& node) {
  const auto type = type_names.name(node.type);
  return node.name.empty() ? std::string(type) : formatted("'{}', which is {}", node.name, type);
}

void read_as(Type type, Node& node) {
  const auto* text = std::get_if<std::string>(node.as<Constant>());
  if (!text || node.type != Type::text) return;
  if (type == Type::moment) {
    const auto moment = connect::sql::parse_moment(*text);
    if (!moment) refuse_at(node.place, "This is not a date such as '2026-01-30' or '2026-01-30T12:34:56Z'");
    node.what = Constant(Instant::of(moment->ticks));
    node.type = type;
  } else if (type == Type::binary) {
    try {
      node.what = Constant(from_base64(*text));
    } catch (const Error&) {
      refuse_at(node.place, "Binary is written in base64, and this is not");
    }
    node.type = type;
  }
}

void make_comparable(Node& left, Node& right) {
  if (left.type == Type::null || right.type == Type::null) return;
  read_as(left.type, right);
  read_as(right.type, left);
  if (left.type == Type::json || right.type == Type::json) {
    refuse_at(right.place, "A json property can only be tested with 'is null' or 'is not null'");
  }
  if (left.type != right.type) {
    refuse_at(right.place, formatted("Cannot compare {}{} with {}", described(left), left.name.empty() ? "" : ",",
                                     described(right)));
  }
}

template <typename What, typename... Nodes>
Node joined(What what, Type type, Node first, Nodes... others) {
  Node node{.what = std::move(what), .type = type, .place = first.place};
  node.operands.push_back(std::move(first));
  (node.operands.push_back(std::move(others)), ...);
  return node;
}

}  // namespace

Type type_of(PropertyKind kind) {
  switch (kind) {
    case PropertyKind::string: return Type::text;
    case PropertyKind::integer:
    case PropertyKind::number:
    case PropertyKind::decimal: return Type::number;
    case PropertyKind::boolean: return Type::boolean;
    case PropertyKind::date:
    case PropertyKind::datetime: return Type::moment;
    case PropertyKind::binary: return Type::binary;
    case PropertyKind::json: break;
  }
  return Type::json;
}

void require_type(const Node& node, Type type) {
  if (node.type == type) return;
  refuse_at(node.place, formatted("Expected {}, but found {}",
                                  type == Type::boolean ? "a condition" : type_names.name(type), described(node)));
}

Node logic(Logic kind, std::vector<Node> operands) {
  for (const auto& operand : operands) require_type(operand, Type::boolean);
  const auto place = operands.front().place;
  return {.what = kind, .place = place, .operands = std::move(operands)};
}

Node negation(Node operand) {
  require_type(operand, Type::boolean);
  return joined(Logic::negation, Type::boolean, std::move(operand));
}

Node comparison(Comparison kind, Node left, Node right) {
  make_comparable(left, right);
  for (const auto* side : {&left, &right}) {
    if (kind != Comparison::equal &&
        !std::ranges::contains(std::array{Type::number, Type::text, Type::moment}, side->type)) {
      refuse_at(side->place, formatted("Only numbers, text and dates have an order, not {}", described(*side)));
    }
  }
  return joined(kind, Type::boolean, std::move(left), std::move(right));
}

Node membership(Node value, std::vector<Node> choices) {
  Membership list;
  for (auto& choice : choices) {
    if (!choice.as<Constant>()) refuse_at(choice.place, "A list holds only plain values, such as 'ready', 12 or null");
    make_comparable(value, choice);
    list.sorted.push_back(*choice.as<Constant>());
  }
  std::ranges::sort(list.sorted);
  return joined(std::move(list), Type::boolean, std::move(value));
}

Node arithmetic(Arithmetic kind, Node left, Node right) {
  require_type(left, Type::number);
  require_type(right, Type::number);
  return joined(kind, Type::number, std::move(left), std::move(right));
}

Node like(Node text, Like pattern) {
  require_type(text, Type::text);
  return joined(std::move(pattern), Type::boolean, std::move(text));
}

}  // namespace tablecast::dataset::filter
