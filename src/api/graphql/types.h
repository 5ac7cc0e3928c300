// A GraphQL schema. It has no interfaces or unions, so the type of every selection is known before anything runs.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"

namespace tablecast::dataset {
struct OpenDataset;
}

namespace tablecast::api::graphql {

// A view of a type as it is written, without spaces: "[Order!]!".
struct TypeRef {
  std::string_view text;

  bool is_required() const { return text.ends_with('!'); }
  bool is_list() const { return text.starts_with('['); }
  TypeRef optional() const { return {text.substr(0, text.size() - (is_required() ? 1 : 0))}; }
  TypeRef item() const { return {text.substr(1, optional().text.size() - 2)}; }
  std::string_view name() const { return is_list() ? item().name() : optional().text; }
};

// An argument, or a field of an input object.
struct Input {
  std::string name;
  std::string type;
  std::string description;
  std::string default_text;  // What the resolver does without it, as a literal. Only an optional input has one.
};

// It may take the arguments apart.
using Resolver = std::function<Json(const dataset::OpenDataset& dataset, Json& arguments)>;

struct Field {
  std::string name;
  std::string type;
  std::string description;
  std::vector<Input> arguments;
  Resolver resolve;    // Of a root type. Any other field is a member of its parent's value:
  std::string member;  // this one, or if empty the one of the same name.
};

enum class Scalar { int32, int64, floating, string, boolean, id, decimal, json };

struct Type {
  enum class Kind { scalar, enumeration, object, input };

  Kind kind = Kind::object;
  std::string name;
  std::string description;
  std::vector<Field> fields;        // object
  std::vector<Input> inputs;        // input
  std::vector<std::string> values;  // enumeration
  Scalar scalar = Scalar::string;
};

struct DirectiveType {
  std::string name;
  std::string description;
  std::vector<std::string> locations;
  std::vector<Input> arguments;
};

// Immutable once add_introspection() has completed it.
struct TypeSystem {
  std::map<std::string, Type, std::less<>> types;
  std::vector<DirectiveType> directives;
  std::vector<Field> meta_fields;  // __schema and __type.
  // A value of __Type is the text of a TypeRef, so that types can refer to each other. This gives its members.
  std::map<std::string, std::shared_ptr<const Json>, std::less<>> descriptions;

  void add(Type type);
  const Type* find(std::string_view name) const;
  // The type that an operation of this kind selects from, if there is one.
  const Type* root(std::string_view operation_kind) const;
  // Those whose names start with "__" too.
  const Field* field(const Type& parent, std::string_view name) const;
};

constexpr std::string_view type_name_field = "__typename";

// Adds the built-in directives, and what describes the system to its clients.
void add_introspection(TypeSystem& system);

template <typename Named>
const Named* find_named(const std::vector<Named>& all, std::string_view name) {
  const auto found = std::ranges::find(all, name, &Named::name);
  return found == all.end() ? nullptr : &*found;
}

template <typename Named>
std::vector<std::string> names_of(const std::vector<Named>& all) {
  std::vector<std::string> names;
  for (const auto& item : all) names.push_back(item.name);
  return names;
}

}  // namespace tablecast::api::graphql
