#include <algorithm>
#include <utility>

#include "api/graphql/document.h"
#include "api/graphql/lexer.h"
#include "base/limits.h"

namespace tablecast::api::graphql {
namespace {

class Parser {
 public:
  explicit Parser(std::string_view text) : lexer_(text), token_(lexer_.next()) {}

  Document document() {
    Document document;
    do {
      if (at_word("fragment")) {
        document.fragments.push_back(fragment());
      } else {
        document.operations.push_back(operation());
      }
    } while (token_.kind != Token::Kind::end);
    std::ranges::stable_sort(document.fragments, {}, &Fragment::name);
    return document;
  }

 private:
  Token take() { return std::exchange(token_, lexer_.next()); }
  bool at(std::string_view punctuator) const {
    return token_.kind == Token::Kind::punctuator && token_.text == punctuator;
  }
  bool at_word(std::string_view word) const { return token_.kind == Token::Kind::name && token_.text == word; }
  bool skip(std::string_view punctuator) { return at(punctuator) && !take().text.empty(); }

  [[noreturn]] void unexpected(std::string_view wanted) const {
    if (token_.kind == Token::Kind::end)
      reject(token_.place, "Syntax error: expected {}, but the document ends", wanted);
    reject(token_.place, "Syntax error: expected {}, not {}", wanted,
           token_.kind == Token::Kind::string ? "a string" : formatted("'{}'", token_.text));
  }

  void expect(std::string_view punctuator) {
    if (!skip(punctuator)) unexpected(formatted("'{}'", punctuator));
  }

  std::string name() {
    if (token_.kind != Token::Kind::name) unexpected("a name");
    return take().text;
  }

  void check_depth(int depth, int most, std::string_view what) const {
    if (depth > most) reject_as_too_large(token_.place, "{} may be nested {} levels deep", what, most);
  }

  Operation operation() {
    Operation operation{.place = token_.place, .kind = "query"};
    if (!at("{")) {
      if (!at_word("query") && !at_word("mutation") && !at_word("subscription"))
        unexpected("an operation or a fragment");
      operation.kind = name();
      if (token_.kind == Token::Kind::name) operation.name = name();
      if (skip("(")) {
        do operation.variables.push_back(variable());
        while (!skip(")"));
      }
      operation.directives = directives();
    }
    operation.selections = selections(1);
    return operation;
  }

  Fragment fragment() {
    Fragment fragment{.place = take().place};
    if (at_word("on")) unexpected("the fragment's name");
    fragment.name = name();
    if (!at_word("on")) unexpected("'on'");
    take();
    fragment.type = name();
    fragment.directives = directives();
    fragment.selections = selections(1);
    return fragment;
  }

  Variable variable() {
    Variable variable{.place = token_.place};
    expect("$");
    variable.name = name();
    expect(":");
    variable.type = type(0);
    allows_variables_ = false;
    variable.has_default = skip("=");
    if (variable.has_default) variable.default_value = literal(0);
    variable.directives = directives();
    allows_variables_ = true;
    return variable;
  }

  std::string type(int depth) {
    check_depth(depth, limits::graphql_depth, "A type");
    std::string text;
    if (skip("[")) {
      text = "[" + type(depth + 1) + "]";
      expect("]");
    } else {
      text = name();
    }
    return skip("!") ? text + "!" : text;
  }

  std::vector<Selection> selections(int depth) {
    check_depth(depth, limits::graphql_depth, "Selections");
    expect("{");
    std::vector<Selection> all;
    do all.push_back(at("...") ? spread(depth) : field(depth));
    while (!skip("}"));
    return all;
  }

  Selection field(int depth) {
    Selection field{.place = token_.place};
    field.key = name();
    field.name = skip(":") ? name() : field.key;
    field.arguments = arguments();
    field.directives = directives();
    if (at("{")) field.selections = selections(depth + 1);
    return field;
  }

  Selection spread(int depth) {
    Selection spread{.kind = Selection::Kind::inline_fragment, .place = take().place};
    if (at_word("on")) {
      take();
      spread.name = name();
    } else if (token_.kind == Token::Kind::name) {
      spread.kind = Selection::Kind::spread;
      spread.name = name();
    }
    spread.directives = directives();
    if (spread.kind == Selection::Kind::inline_fragment) spread.selections = selections(depth + 1);
    return spread;
  }

  std::vector<Directive> directives() {
    std::vector<Directive> all;
    while (at("@")) all.push_back({take().place, name(), arguments()});
    return all;
  }

  std::vector<Argument> arguments() {
    std::vector<Argument> all;
    if (!skip("(")) return all;
    do all.push_back(argument(0));
    while (!skip(")"));
    return all;
  }

  Argument argument(int depth) {
    Argument argument{token_.place, name()};
    expect(":");
    argument.value = literal(depth);
    return argument;
  }

  Literal literal(int depth) {
    using Kind = Literal::Kind;
    check_depth(depth, limits::json_depth, "A value");
    Literal value{.place = token_.place};
    if (skip("[")) {
      value.kind = Kind::list;
      while (!skip("]")) value.items.push_back(literal(depth + 1));
    } else if (skip("{")) {
      value.kind = Kind::object;
      while (!skip("}")) value.fields.push_back(argument(depth + 1));
    } else if (skip("$")) {
      if (!allows_variables_) reject(value.place, "Syntax error: a variable's definition cannot use a variable");
      value.kind = Kind::variable;
      value.text = name();
    } else {
      value.kind = kind_of_token();
      value.text = take().text;
    }
    return value;
  }

  Literal::Kind kind_of_token() const {
    switch (token_.kind) {
      case Token::Kind::integer: return Literal::Kind::integer;
      case Token::Kind::fraction: return Literal::Kind::fraction;
      case Token::Kind::string: return Literal::Kind::string;
      case Token::Kind::name: break;
      case Token::Kind::punctuator:
      case Token::Kind::end: unexpected("a value");
    }
    if (at_word("true") || at_word("false")) return Literal::Kind::boolean;
    return at_word("null") ? Literal::Kind::null : Literal::Kind::enumerated;
  }

  Lexer lexer_;
  Token token_;
  bool allows_variables_ = true;
};

}  // namespace

const Fragment* Document::fragment(std::string_view name) const {
  const auto found = std::ranges::lower_bound(fragments, name, {}, &Fragment::name);
  return found != fragments.end() && found->name == name ? &*found : nullptr;
}

Document parse_document(std::string_view text) {
  if (text.size() > limits::graphql_bytes) {
    reject_as_too_large({}, "A GraphQL document may hold {} KiB. Send large values as variables",
                        limits::graphql_bytes / 1024);
  }
  return Parser(text).document();
}

}  // namespace tablecast::api::graphql
