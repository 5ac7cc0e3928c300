// The GraphQL schema of a dataset, made from the schemas of its objects.
#pragma once

#include "api/graphql/types.h"
#include "dataset/schema/object_schema.h"

namespace tablecast::api::graphql {

// For each schema, its types and the fields that get, list, create, update and delete its objects. A name that
// GraphQL reserves gains an "x" at its start, and one that is taken gains underscores at its end.
TypeSystem dataset_types(const dataset::ObjectSchemas& schemas);

}  // namespace tablecast::api::graphql
