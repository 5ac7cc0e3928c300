// Checks a parsed GraphQL request against the schema, by the rules of section 5 of the specification.
#pragma once

#include <vector>

#include "api/graphql/document.h"
#include "api/graphql/types.h"

namespace tablecast::api::graphql {

// The first few faults; none if the document may be executed. Throws what check_expansion() does.
std::vector<Fault> validate(const TypeSystem& system, const Document& document);

}  // namespace tablecast::api::graphql
