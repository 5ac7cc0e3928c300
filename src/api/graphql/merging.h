#pragma once

#include "api/graphql/expansion.h"

namespace tablecast::api::graphql {

// Throws a Fault if fields that share a key differ. The document must be valid otherwise: as every type is concrete,
// such fields then have the same parent type, and the same name implies the same shape.
void check_merging(const Document& document, const SelectionSets& sets);

}  // namespace tablecast::api::graphql
