// Checks a request's literals and variables against their GraphQL types, and converts them to the JSON that resolvers
// take. A number too long for a double keeps all its digits.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "api/graphql/document.h"
#include "api/graphql/types.h"

namespace tablecast::api::graphql {

// Gives the value of a variable, or nullptr if it has none. `expected` is empty within a JSON literal.
using VariableLookup = std::function<const Json*(const Literal& variable, TypeRef expected)>;

// These two throw a Fault. `owner` and `place` are those of the field or directive that has the arguments.
Json coerce_literal(const TypeSystem& system, const Literal& literal, TypeRef type, const VariableLookup& lookup);
Json coerce_arguments(const TypeSystem& system, const std::vector<Argument>& given, const std::vector<Input>& inputs,
                      std::string_view owner, Position place, const VariableLookup& lookup);

// In place. Throws `invalid`.
void coerce_variable(const TypeSystem& system, Json& value, TypeRef type);

// Whether a resolver's value may be sent as this scalar or enumeration.
bool is_result_of(const Type& type, const Json& value);

}  // namespace tablecast::api::graphql
