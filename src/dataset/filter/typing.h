// Builds the nodes of a filter from operands whose types fit, and refuses others at their place.
#pragma once

#include <vector>

#include "dataset/filter/tree.h"
#include "dataset/schema/object_schema.h"

namespace tablecast::dataset::filter {

Type type_of(PropertyKind kind);
void require_type(const Node& node, Type type);

Node logic(Logic kind, std::vector<Node> operands);
Node negation(Node operand);
// Text in quotes that meets a date, a datetime or binary is read as one.
Node comparison(Comparison kind, Node left, Node right);
Node membership(Node value, std::vector<Node> choices);
Node arithmetic(Arithmetic kind, Node left, Node right);
Node like(Node text, Like pattern);

}  // namespace tablecast::dataset::filter
