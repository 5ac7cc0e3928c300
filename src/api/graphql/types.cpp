#include "api/graphql/types.h"

namespace tablecast::api::graphql {

void TypeSystem::add(Type type) {
  std::string name = type.name;
  types.emplace(std::move(name), std::move(type));
}

const Type* TypeSystem::find(std::string_view name) const {
  const auto found = types.find(name);
  return found == types.end() ? nullptr : &found->second;
}

const Type* TypeSystem::root(std::string_view operation_kind) const {
  if (operation_kind == "query") return find("Query");
  return operation_kind == "mutation" ? find("Mutation") : nullptr;
}

const Field* TypeSystem::field(const Type& parent, std::string_view name) const {
  static const Field type_name{std::string(type_name_field), "String!"};
  if (name == type_name.name) return &type_name;
  return find_named(name.starts_with("__") && &parent == root("query") ? meta_fields : parent.fields, name);
}

}  // namespace tablecast::api::graphql
