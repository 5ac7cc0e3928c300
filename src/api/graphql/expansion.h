// Expands the fragments of a GraphQL request: finds the fields that a selection stands for, and refuses a request that
// would expand without bound.
#pragma once

#include <functional>
#include <set>
#include <vector>

#include "api/graphql/document.h"

namespace tablecast::api::graphql {

// The fragments that each operation reaches. Throws a Fault for a cycle, and for a document that expands past the
// limits of depth and size; so whatever walks it afterwards is bounded.
std::vector<std::set<const Fragment*>> check_expansion(const Document& document);

// The fields that share a key in the reply.
using FieldGroup = std::vector<const Selection*>;
using SelectionSets = std::vector<const std::vector<Selection>*>;

// In the order of the reply. Every fragment that is spread must exist, and be on the type that the sets select from.
std::vector<FieldGroup> group_fields(const Document& document, const SelectionSets& sets,
                                     const std::function<bool(const Selection&)>& is_included);
SelectionSets selections_under(const FieldGroup& group);

}  // namespace tablecast::api::graphql
