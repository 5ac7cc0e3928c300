// Turns a valid GraphQL operation into the tree of fields to execute, with its variables checked. This is all that is
// decided before any data is touched, so a refusal changes nothing.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "api/graphql/coercion.h"
#include "api/graphql/expansion.h"

namespace tablecast::api::graphql {

// A key of the reply.
struct Step {
  FieldGroup selections;
  const Field* field;
  const Type* type;  // Without its wrappers.
  std::vector<Step> steps;
};

// It points into the type system and the document.
struct Prepared {
  const Type* root;
  std::vector<Step> steps;
  std::map<std::string, Json, std::less<>> variables;

  VariableLookup lookup() const;
};

// Throws `invalid`.
const Operation& choose_operation(const Document& document, const std::optional<std::string>& name);

// The document must be valid, and `variables` an object or null. Throws a Fault for a bad variable, or for more work
// than one request may ask for.
Prepared prepare(const TypeSystem& system, const Document& document, const Operation& operation, Json variables);

}  // namespace tablecast::api::graphql
