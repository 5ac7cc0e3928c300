#include "dataset/filter/filter.h"

#include "dataset/filter/evaluation.h"
#include "dataset/filter/parser.h"
#include "dataset/filter/restrictions.h"

namespace tablecast::dataset {

using connect::sql::Row;

struct Filter::Tree {
  filter::Node root;
  connect::sql::Arena arena;
  std::vector<Restriction> restrictions;
};

Filter::Filter(std::string_view text, const ObjectSchema& schema, Use use) {
  auto tree = std::make_shared<Tree>();
  tree->root = filter::parse(text, schema, use);
  if (use == Use::query) tree->restrictions = filter::restrictions_of(tree->root, schema.fields(), tree->arena);
  tree_ = std::move(tree);
}

bool Filter::matches(Row object) const { return matches({}, object); }

bool Filter::matches(Row before, Row after) const {
  const auto passes = [&](Row side) { return !side.empty() && filter::holds(tree_->root, {side, before, after}); };
  return passes(after) || passes(before);
}

const std::vector<Restriction>& Filter::restrictions() const { return tree_->restrictions; }

}  // namespace tablecast::dataset
