#include "api/graphql/dataset_types.h"

#include <array>
#include <set>

#include <nlohmann/json.hpp>

#include "api/http/object_requests.h"

namespace tablecast::api::graphql {
namespace {

using dataset::PropertyKind;

struct ScalarType {
  std::string_view name;
  Scalar scalar;
  std::string_view description;
};

constexpr std::array scalar_types{
    ScalarType{"ID", Scalar::id},
    ScalarType{"String", Scalar::string},
    ScalarType{"Boolean", Scalar::boolean},
    ScalarType{"Int", Scalar::int32},
    ScalarType{"Float", Scalar::floating},
    ScalarType{"Long", Scalar::int64, "A 64-bit integer. It may also be sent as a string."},
    ScalarType{"Decimal", Scalar::decimal, "An exact number, as a string. It may also be sent as a number."},
    ScalarType{"Date", Scalar::string, "A day, such as \"2026-01-30\"."},
    ScalarType{"DateTime", Scalar::string, "A moment, such as \"2026-01-30T17:34:56.250000Z\"."},
    ScalarType{"Binary", Scalar::string, "Bytes, in base64."},
    ScalarType{"JSON", Scalar::json, "Any JSON value."},
};

std::string scalar_of(const dataset::Property& field) {
  if (field.name == "id") return "ID";
  if (field.name == "version") return "Int";
  switch (field.kind) {
    case PropertyKind::integer: return "Long";
    case PropertyKind::number: return "Float";
    case PropertyKind::decimal: return "Decimal";
    case PropertyKind::boolean: return "Boolean";
    case PropertyKind::date: return "Date";
    case PropertyKind::datetime: return "DateTime";
    case PropertyKind::binary: return "Binary";
    case PropertyKind::json: return "JSON";
    case PropertyKind::string: break;
  }
  return "String";
}

// Adds a name to `taken` for each one wanted. Those that are free are served first, so that none is displaced.
std::vector<std::string> claim(const std::vector<std::string>& wanted, std::set<std::string>& taken) {
  std::vector<std::string> names(wanted.size());
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (!wanted[i].starts_with("__") && taken.insert(wanted[i]).second) names[i] = wanted[i];
  }
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (!names[i].empty()) continue;
    names[i] = wanted[i].starts_with("__") ? "x" + wanted[i] : wanted[i];
    while (!taken.insert(names[i]).second) names[i] += '_';
  }
  return names;
}

struct TypeNames {
  std::string object;
  std::string input;
  std::string page;
};

using Renamed = std::map<std::string, std::string>;  // From a GraphQL name to its property's.

Renamed add_object_types(TypeSystem& system, const dataset::ObjectSchema& schema, const TypeNames& names) {
  Type object{.name = names.object};
  // One input serves both to create and to merge, so none of its fields is required.
  Type input{.kind = Type::Kind::input, .name = names.input};
  const auto fields = schema.fields();
  std::set<std::string> taken;
  const auto field_names = claim(names_of(fields), taken);
  Renamed renamed;
  for (std::size_t i = 0; i < fields.size(); ++i) {
    const auto& field = fields[i];
    const std::string type = scalar_of(field);
    const bool is_property = i > 0 && i <= schema.properties.size();
    const std::string description = is_property ? "Declared as " + dataset::type_text(field) : "";
    object.fields.push_back({field_names[i], field.required ? type + "!" : type, description, {}, {}, field.name});
    if (i == 0 || is_property) input.inputs.push_back({field_names[i], type, description});
    if (field_names[i] != field.name) renamed.emplace(field_names[i], field.name);
  }
  system.add(std::move(object));
  system.add(std::move(input));
  system.add({.name = names.page,
              .fields = {{"items", "[" + names.object + "!]!"}, {"nextToken", "String", "Null on the last page."}}});
  return renamed;
}

Resolver performer(std::string_view verb, const std::string& schema, const Renamed& renamed = {}) {
  return [=](const dataset::OpenDataset& dataset, Json& arguments) {
    for (const auto& [shown, property] : renamed) {
      Json& data = arguments["data"];
      if (!data.contains(shown)) continue;
      data[property] = Json(std::move(data[shown]));
      data.erase(shown);
    }
    arguments["schema"] = schema;
    return std::move(dataset.objects.perform({read_action(verb, arguments, dataset.schemas)}).front());
  };
}

Resolver lister(const std::string& schema) {
  return [=](const dataset::OpenDataset& dataset, Json& arguments) {
    arguments["schema"] = schema;
    return page_json(dataset.objects.query(read_query(arguments, gateway_words)), gateway_words);
  };
}

// Results are optional, so that one failure does not hide what the other fields did.
void add_operations(Type& query, Type& mutation, const std::string& schema, const TypeNames& names,
                    const Renamed& renamed) {
  const Input id{"id", "ID!"};
  const Input optional_id{"id", "ID", "If absent, the one in `data`, or else a new UUID."};
  const Input data{"data", names.input + "!"};
  const Input version{"version", "Int", "Fails with the code `conflict` unless the object has this version."};
  const Input mode{"mode", "UpdateMode", "", "MERGE"};
  const std::vector<Input> listing{{"filter", "String", "Such as \"status == 'ready' && total > 5\"."},
                                   {"sort", "[String!]", "Each is \"field\", \"field:asc\" or \"field:desc\"."},
                                   {"limit", "Int"},
                                   {"nextToken", "String", "That of the page before."}};
  query.fields.push_back({"get" + schema, names.object, "Null if there is none.", {id}, performer("read", schema)});
  query.fields.push_back({"list" + schema, names.page, "", listing, lister(schema)});
  mutation.fields.push_back(
      {"create" + schema, names.object, "", {optional_id, data}, performer("create", schema, renamed)});
  mutation.fields.push_back(
      {"update" + schema, names.object, "", {id, version, data, mode}, performer("update", schema, renamed)});
  mutation.fields.push_back(
      {"delete" + schema, names.object, "Gives the object as it was.", {id, version}, performer("delete", schema)});
}

// The specification forbids listing a built-in scalar that nothing uses.
void add_used_scalars(TypeSystem& system, const dataset::ObjectSchemas& schemas) {
  std::set<std::string, std::less<>> used{"String", "Boolean"};
  for (const auto& schema : schemas) {
    for (const auto& field : schema.fields()) used.insert(scalar_of(field));
  }
  for (const auto& [name, scalar, description] : scalar_types) {
    if (!used.contains(name)) continue;
    system.add({.kind = Type::Kind::scalar,
                .name = std::string(name),
                .description = std::string(description),
                .scalar = scalar});
  }
}

}  // namespace

TypeSystem dataset_types(const dataset::ObjectSchemas& schemas) {
  Type query{.name = "Query"};
  Type mutation{.name = "Mutation"};
  Type mode{.kind = Type::Kind::enumeration,
            .name = "UpdateMode",
            .description = "MERGE sets the given properties, REPLACE sets all, and CREATE creates or replaces.",
            .values = {"MERGE", "REPLACE", "CREATE"}};
  // Tools take a type called Subscription for a root.
  std::set<std::string> taken{query.name, mutation.name, mode.name, "Subscription"};
  for (const auto& type : scalar_types) taken.emplace(type.name);
  const auto objects = claim(names_of(schemas), taken);
  const auto claim_suffixed = [&](const char* suffix) {
    auto wanted = names_of(schemas);
    for (auto& name : wanted) name += suffix;
    return claim(wanted, taken);
  };
  const auto inputs = claim_suffixed("Input");
  const auto pages = claim_suffixed("Page");

  TypeSystem system;
  for (std::size_t i = 0; i < schemas.size(); ++i) {
    const TypeNames names{objects[i], inputs[i], pages[i]};
    add_operations(query, mutation, schemas[i].name, names, add_object_types(system, schemas[i], names));
  }
  system.add(std::move(query));
  system.add(std::move(mutation));
  system.add(std::move(mode));
  add_used_scalars(system, schemas);
  add_introspection(system);
  return system;
}

}  // namespace tablecast::api::graphql
