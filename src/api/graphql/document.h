// A parsed GraphQL request, in the terms of the October 2021 specification.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "api/graphql/fault.h"

namespace tablecast::api::graphql {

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
