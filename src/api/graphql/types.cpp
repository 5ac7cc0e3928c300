// Nothing here is ever deprecated. The few fields of later editions that tools ask for by default are included.
#include "api/graphql/types.h"

#include <nlohmann/json.hpp>

#include "base/text.h"

namespace tablecast::api::graphql {
namespace {

std::vector<std::string> words(std::string_view text) {
  const auto views = split(text, " ");
  return {views.begin(), views.end()};
}

// Each field is "name:type", and a "?" before it gives it the argument includeDeprecated.
Type object_type(const std::string& name, std::string_view fields) {
  Type type{.name = name};
  for (const auto text : split(fields, " ")) {
    const auto parts = split(text.substr(text.starts_with('?') ? 1 : 0), ":");
    type.fields.push_back({std::string(parts[0]), std::string(parts[1])});
    if (text.starts_with('?')) type.fields.back().arguments = {{"includeDeprecated", "Boolean", "", "false"}};
  }
  return type;
}

void add_types(TypeSystem& system) {
  const std::string named = "name:String! description:String ";
  const std::string deprecation = "isDeprecated:Boolean! deprecationReason:String";
  system.add(object_type("__Schema",
                         "description:String types:[__Type!]! queryType:__Type! mutationType:__Type "
                         "subscriptionType:__Type directives:[__Directive!]!"));
  system.add(object_type("__Type",
                         "kind:__TypeKind! name:String description:String specifiedByURL:String ?fields:[__Field!] "
                         "interfaces:[__Type!] possibleTypes:[__Type!] ?enumValues:[__EnumValue!] "
                         "?inputFields:[__InputValue!] ofType:__Type isOneOf:Boolean"));
  system.add(object_type("__Field", named + "?args:[__InputValue!]! type:__Type! " + deprecation));
  system.add(object_type("__InputValue", named + "type:__Type! defaultValue:String " + deprecation));
  system.add(object_type("__EnumValue", named + deprecation));
  system.add(object_type("__Directive",
                         named + "isRepeatable:Boolean! locations:[__DirectiveLocation!]! ?args:[__InputValue!]!"));
  system.add({.kind = Type::Kind::enumeration,
              .name = "__TypeKind",
              .values = words("SCALAR OBJECT INTERFACE UNION ENUM INPUT_OBJECT LIST NON_NULL")});
  system.add({.kind = Type::Kind::enumeration,
              .name = "__DirectiveLocation",
              .values = words("QUERY MUTATION SUBSCRIPTION FIELD FRAGMENT_DEFINITION FRAGMENT_SPREAD INLINE_FRAGMENT "
                              "VARIABLE_DEFINITION SCHEMA SCALAR OBJECT FIELD_DEFINITION ARGUMENT_DEFINITION INTERFACE "
                              "UNION ENUM ENUM_VALUE INPUT_OBJECT INPUT_FIELD_DEFINITION")});
}

std::vector<DirectiveType> built_in_directives() {
  const auto selections = words("FIELD FRAGMENT_SPREAD INLINE_FRAGMENT");
  return {{"include", "Leaves this out unless `if` is true.", selections, {{"if", "Boolean!"}}},
          {"skip", "Leaves this out when `if` is true.", selections, {{"if", "Boolean!"}}},
          {"deprecated",
           "Marks a part of the schema that should no longer be used.",
           words("FIELD_DEFINITION ARGUMENT_DEFINITION INPUT_FIELD_DEFINITION ENUM_VALUE"),
           {{"reason", "String", "", R"("No longer supported")"}}},
          {"specifiedBy", "Says where a scalar's format is laid down.", {"SCALAR"}, {{"url", "String!"}}}};
}

// Fills TypeSystem::descriptions. A member that is left out reads as null.
class Describer {
 public:
  explicit Describer(TypeSystem& system) : system_(system) {}

  Json schema() {
    Json json = Json::object();
    for (const auto& [name, type] : system_.types) {
      remember(name, describe(type));
      json["types"].push_back(name);
    }
    for (const auto& directive : system_.directives) {
      Json item = entry(directive.name, directive.description);
      item["isRepeatable"] = false;
      item["locations"] = directive.locations;
      item["args"] = describe(directive.arguments);
      json["directives"].push_back(std::move(item));
    }
    json["queryType"] = system_.root("query")->name;
    json["mutationType"] = system_.root("mutation")->name;
    return json;
  }

 private:
  static Json entry(const std::string& name, const std::string& description) {
    Json json = Json::object();
    json["name"] = name;
    if (!description.empty()) json["description"] = description;
    json["isDeprecated"] = false;
    return json;
  }

  void remember(std::string_view type, Json description) {
    system_.descriptions.emplace(type, std::make_shared<const Json>(std::move(description)));
  }

  Json refer_to(TypeRef type) {
    if ((type.is_required() || type.is_list()) && !system_.descriptions.contains(type.text)) {
      Json wrapper = Json::object();
      wrapper["kind"] = type.is_required() ? "NON_NULL" : "LIST";
      wrapper["ofType"] = refer_to(type.is_required() ? type.optional() : type.item());
      remember(type.text, std::move(wrapper));
    }
    return type.text;
  }

  Json describe(const std::vector<Input>& inputs) {
    Json all = Json::array();
    for (const auto& input : inputs) {
      Json item = entry(input.name, input.description);
      item["type"] = refer_to({input.type});
      if (!input.default_text.empty()) item["defaultValue"] = input.default_text;
      all.push_back(std::move(item));
    }
    return all;
  }

  Json describe(const Type& type) {
    Json json = entry(type.name, type.description);
    switch (type.kind) {
      case Type::Kind::scalar: json["kind"] = "SCALAR"; break;
      case Type::Kind::enumeration:
        json["kind"] = "ENUM";
        for (const auto& value : type.values) json["enumValues"].push_back(entry(value, ""));
        break;
      case Type::Kind::input:
        json["kind"] = "INPUT_OBJECT";
        json["isOneOf"] = false;
        json["inputFields"] = describe(type.inputs);
        break;
      case Type::Kind::object:
        json["kind"] = "OBJECT";
        json["interfaces"] = Json::array();
        for (const auto& field : type.fields) {
          Json item = entry(field.name, field.description);
          item["type"] = refer_to({field.type});
          item["args"] = describe(field.arguments);
          json["fields"].push_back(std::move(item));
        }
    }
    return json;
  }

  TypeSystem& system_;
};

}  // namespace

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

void add_introspection(TypeSystem& system) {
  add_types(system);
  system.directives = built_in_directives();
  const auto schema = std::make_shared<const Json>(Describer(system).schema());
  const auto whole = [schema](const dataset::OpenDataset& /*dataset*/, Json& /*arguments*/) { return *schema; };
  const auto one_type = [schema](const dataset::OpenDataset& /*dataset*/, Json& arguments) {
    const Json& names = schema->at("types");
    return std::find(names.begin(), names.end(), arguments["name"]) == names.end() ? Json() : arguments["name"];
  };
  system.meta_fields = {{.name = "__schema", .type = "__Schema!", .resolve = whole},
                        {.name = "__type", .type = "__Type", .arguments = {{"name", "String!"}}, .resolve = one_type}};
}

}  // namespace tablecast::api::graphql
