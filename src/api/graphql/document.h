// The syntax tree of a GraphQL request, in the terms of the October 2021 specification; its parser; and errors that
// point into its text.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"

namespace tablecast::api::graphql {

// In a document. Both count from 1, and a column counts characters.
struct Position {
  int line = 1;
  int column = 1;
};

// An error that knows where in the document it arose.
class Fault : public Error {
 public:
  Fault(const Error& error, std::vector<Position> places) : Error(error), places_(std::move(places)) {}
  const std::vector<Position>& places() const { return places_; }

 private:
  std::vector<Position> places_;
};

template <typename... Args>
[[noreturn]] void reject(Position place, std::format_string<const Args&...> pattern, const Args&... args) {
  throw Fault({Code::invalid, formatted(pattern, args...)}, {place});
}

template <typename... Args>
[[noreturn]] void reject_as_too_large(Position place, std::format_string<const Args&...> pattern, const Args&... args) {
  throw Fault({Code::too_large, formatted(pattern, args...)}, {place});
}

struct Argument;

struct Literal {
  enum class Kind { null, variable, integer, fraction, string, boolean, enumerated, list, object };

  Kind kind = Kind::null;
  Position place;
  std::string text;  // A name, a number's digits, or a string's value.
  std::vector<Literal> items;
  std::vector<Argument> fields;
};

// Also a field of an object literal.
struct Argument {
  Position place;
  std::string name;
  Literal value;
};

struct Directive {
  Position place;
  std::string name;
  std::vector<Argument> arguments;
};

struct Selection {
  enum class Kind { field, spread, inline_fragment };

  Kind kind = Kind::field;
  Position place;
  std::string name;  // Of the field, of the fragment, or of an inline fragment's type if it names one.
  std::string key;   // A field's alias, or else its name.
  std::vector<Argument> arguments;
  std::vector<Directive> directives;
  std::vector<Selection> selections;
};

struct Variable {
  Position place;
  std::string name;
  std::string type;  // As a TypeRef reads it.
  bool has_default = false;
  Literal default_value;
  std::vector<Directive> directives;
};

struct Operation {
  Position place;
  std::string kind;  // "query", "mutation" or "subscription".
  std::string name;  // May be empty.
  std::vector<Variable> variables;
  std::vector<Directive> directives;
  std::vector<Selection> selections;
};

struct Fragment {
  Position place;
  std::string name;
  std::string type;
  std::vector<Directive> directives;
  std::vector<Selection> selections;
};

struct Document {
  std::vector<Operation> operations;
  std::vector<Fragment> fragments;  // In the order of their names.

  const Fragment* fragment(std::string_view name) const;
};

// Throws a Fault for bad syntax, a definition that cannot be executed, or text past the limits of size and nesting.
Document parse_document(std::string_view text);

}  // namespace tablecast::api::graphql
