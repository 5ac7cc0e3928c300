#include "dataset/filter/parser.h"

#include <algorithm>
#include <array>
#include <initializer_list>
#include <utility>
#include <vector>

#include "base/encoding.h"
#include "base/enum_names.h"
#include "base/limits.h"
#include "base/text.h"
#include "base/unicode.h"
#include "dataset/filter/tokens.h"
#include "dataset/filter/tree.h"
#include "dataset/schema/object_schema.h"
#include "value/calendar.h"

namespace tablecast::dataset::filter {
namespace {

// Builds the nodes of a filter from operands whose types fit, and refuses others at their place.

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
    const auto moment = parse_moment(*text);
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

// Text in quotes that meets a date, a datetime or binary is read as one.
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

// Exact results grow with each operation, and so does the tree's depth.
constexpr int most_operations = 100;  // LIMIT

template <typename Meaning>
using Spellings = std::initializer_list<std::pair<std::string_view, Meaning>>;

// Recursive descent, with a method for each level of precedence, loosest first.
class Parser {
 public:
  Parser(std::string_view text, const ObjectSchema& schema, Filter::Use use)
      : tokens_(split_tokens(text)), schema_(schema), fields_(schema.fields()), use_(use) {}

  Node whole() {
    auto node = disjunction();
    if (peek().kind != Token::Kind::end) refuse_next("an operator such as '==' or '&&'");
    require_type(node, Type::boolean);
    return node;
  }

 private:
  using Level = Node (Parser::*)();

  const Token& peek() const { return tokens_[next_]; }

  bool accept(std::string_view spelling) {
    const auto& token = peek();
    const bool is_it = token.kind == Token::Kind::symbol
                           ? token.text == spelling
                           : token.kind == Token::Kind::word && to_lower(token.text) == spelling;
    if (is_it) ++next_;
    return is_it;
  }

  template <typename Meaning>
  std::optional<Meaning> accept_one(Spellings<Meaning> spellings) {
    for (const auto& [spelling, meaning] : spellings) {
      if (accept(spelling)) return meaning;
    }
    return std::nullopt;
  }

  void expect(std::string_view spelling) {
    if (!accept(spelling)) refuse_next(formatted("'{}'", spelling));
  }

  const Token& expect_text(std::string_view wanted) {
    if (peek().kind != Token::Kind::text) refuse_next(wanted);
    return tokens_[next_++];
  }

  [[noreturn]] void refuse_next(std::string_view wanted) const {
    const auto& token = peek();
    const auto found = token.kind == Token::Kind::end    ? "the end"
                       : token.kind == Token::Kind::text ? "text in quotes"
                                                         : formatted("'{:.64}'", token.text);
    refuse_at(token.place, formatted("Expected {}, but found {}", wanted, found));
  }

  Node nested(Level level) {
    if (++depth_ > limits::filter_depth) {
      refuse_at(peek().place, formatted("A filter nests at most {} deep", limits::filter_depth), Code::too_large);
    }
    auto node = (this->*level)();
    --depth_;
    return node;
  }

  // One node however long the chain is, so that its length costs no stack.
  Node chain(Logic kind, std::string_view symbol, std::string_view word, Level level) {
    std::vector<Node> operands;
    operands.push_back((this->*level)());
    while (accept(symbol) || accept(word)) operands.push_back((this->*level)());
    return operands.size() == 1 ? std::move(operands.front()) : logic(kind, std::move(operands));
  }

  Node disjunction() { return chain(Logic::any, "||", "or", &Parser::conjunction); }
  Node conjunction() { return chain(Logic::all, "&&", "and", &Parser::condition); }
  Node condition() { return accept("!") || accept("not") ? negation(nested(&Parser::condition)) : test(); }

  Node test() {
    auto left = sum();
    if (const auto kind = accept_one<Comparison>({{"==", Comparison::equal},
                                                  {"=", Comparison::equal},
                                                  {"<", Comparison::less},
                                                  {"<=", Comparison::less_or_equal},
                                                  {">", Comparison::greater},
                                                  {">=", Comparison::greater_or_equal}})) {
      return comparison(*kind, std::move(left), sum());
    }
    if (accept("!=") || accept("<>")) return negation(comparison(Comparison::equal, std::move(left), sum()));

    const bool is_null_test = accept("is");
    const bool is_negated = accept("not");
    if (is_null_test) {
      expect("null");
      left = comparison(Comparison::equal, std::move(left), {.what = Constant(), .type = Type::null});
    } else if (accept("in")) {
      left = membership(std::move(left), list());
    } else if (const auto ignores_case = accept_one<bool>({{"like", false}, {"ilike", true}})) {
      left = like(std::move(left), pattern(*ignores_case));
    } else if (is_negated) {
      refuse_next("'in', 'like' or 'ilike'");
    }
    if (is_negated) return negation(std::move(left));
    return left;
  }

  std::vector<Node> list() {
    const auto closer = accept_one<std::string_view>({{"[", "]"}, {"(", ")"}});
    if (!closer) refuse_next("a list such as [1, 2]");
    std::vector<Node> items;
    while (!accept(*closer)) {
      if (!items.empty() && !accept(",")) refuse_next(formatted("',' or '{}'", *closer));
      items.push_back(signed_value());
    }
    return items;
  }

  Like pattern(bool ignores_case) {
    const auto& text = expect_text("a pattern in quotes");
    char32_t escape = U'\\';
    if (accept("escape")) {
      const auto& given = expect_text("a character in quotes");
      std::string_view rest = given.text;
      if (!rest.empty()) escape = *take_character(rest);
      if (given.text.empty() || !rest.empty()) refuse_at(given.place, "An escape is one character");
    }
    try {
      return std::make_shared<const Pattern>(text.text, escape, ignores_case);
    } catch (const Error& error) {
      refuse_at(text.place, error.what(), error.code());
    }
  }

  Node calculated(Arithmetic kind, Node left, Node right) {
    if (++operations_ > most_operations) {
      refuse_at(right.place, formatted("A filter has at most {} arithmetic operations", most_operations),
                Code::too_large);
    }
    return arithmetic(kind, std::move(left), std::move(right));
  }

  Node calculation(Spellings<Arithmetic> operators, Level level) {
    auto node = (this->*level)();
    while (const auto kind = accept_one(operators)) node = calculated(*kind, std::move(node), (this->*level)());
    return node;
  }

  Node sum() { return calculation({{"+", Arithmetic::add}, {"-", Arithmetic::subtract}}, &Parser::product); }
  Node product() {
    return calculation({{"*", Arithmetic::multiply}, {"/", Arithmetic::divide}, {"%", Arithmetic::remainder}},
                       &Parser::signed_value);
  }

  Node signed_value() {
    const auto place = peek().place;
    if (!accept("-")) return value();
    auto operand = nested(&Parser::signed_value);
    if (const auto* number = std::get_if<Number>(operand.as<Constant>())) {
      return {Constant(Number{-number->digits, number->exponent}), Type::number, place};
    }
    return calculated(Arithmetic::subtract, {Constant(Number()), Type::number, place}, std::move(operand));
  }

  Node value() {
    const auto& token = peek();
    if (accept("(")) {
      auto node = nested(&Parser::disjunction);
      expect(")");
      return node;
    }
    if (accept("null")) return {Constant(), Type::null, token.place};
    if (const auto truth = accept_one<bool>({{"true", true}, {"false", false}})) {
      return {Constant(*truth), Type::boolean, token.place};
    }
    if (token.kind == Token::Kind::text) return {Constant(tokens_[next_++].text), Type::text, token.place};
    if (token.kind != Token::Kind::number) return field();
    const auto number = Number::parse(tokens_[next_++].text);
    if (!number) {
      const auto* also = token.text.find_first_of("eE") == std::string::npos ? "" : ", with an exponent within 400";
      refuse_at(token.place, formatted("'{:.64}' is not a number of at most 38 digits{}", token.text, also));
    }
    return {Constant(*number), Type::number, token.place};
  }

  const Token& name() {
    if (peek().kind != Token::Kind::word && peek().kind != Token::Kind::quoted_name) refuse_next("a field or a value");
    return tokens_[next_++];
  }

  Node field() {
    const auto& first = name();
    const auto* named = &first;
    auto side = Field::Side::either;
    if ((first.text == "before" || first.text == "after") && accept(".")) {
      if (use_ != Filter::Use::rule) refuse_at(first.place, "Only a subscription's filter has 'before' and 'after'");
      side = first.text == "before" ? Field::Side::before : Field::Side::after;
      named = &name();
    }
    const auto found = std::ranges::find(fields_, named->text, &Property::name);
    if (found == fields_.end()) {
      std::vector<std::string> names;
      for (const auto& known : fields_) names.push_back(known.name);
      const auto shown = formatted("{:.64}", named->text);
      refuse_at(named->place, formatted("{} has no field '{}'{}", schema_.name, shown, suggestion(shown, names)));
    }
    if (accept(".")) refuse_at(named->place, formatted("A filter cannot look inside '{}'", found->name));
    const auto position = static_cast<std::size_t>(found - fields_.begin());
    return {Field{position, side}, type_of(found->kind), first.place, found->name};
  }

  std::vector<Token> tokens_;
  std::size_t next_ = 0;
  const ObjectSchema& schema_;
  std::vector<Property> fields_;
  Filter::Use use_;
  int depth_ = 0;
  int operations_ = 0;
};

}  // namespace

Node parse(std::string_view text, const ObjectSchema& schema, Filter::Use use) {
  return Parser(text, schema, use).whole();
}

}  // namespace tablecast::dataset::filter
