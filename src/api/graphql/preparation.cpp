#include "api/graphql/preparation.h"

#include "base/limits.h"
#include "base/text.h"

namespace tablecast::api::graphql {
namespace {

constexpr std::size_t argument_bytes = 2 * limits::data_request_bytes;  // LIMIT

std::map<std::string, Json, std::less<>> coerce_variables(const TypeSystem& system, const Operation& operation,
                                                          Json& given) {
  std::map<std::string_view, Json*> by_name;
  if (given.is_object()) {
    for (auto& [name, value] : given.get_ref<Json::object_t&>()) by_name.emplace(name, &value);
  }
  std::map<std::string, Json, std::less<>> values;
  for (const auto& variable : operation.variables) {
    const TypeRef type{variable.type};
    if (const auto found = by_name.find(variable.name); found != by_name.end()) {
      try {
        coerce_variable(system, *found->second, type);
      } catch (const Error& error) {
        throw Fault(error.at("The variable $" + variable.name), {variable.place});
      }
      values.emplace(variable.name, std::move(*found->second));
    } else if (variable.has_default) {
      values.emplace(variable.name, coerce_literal(system, variable.default_value, type, {}));
    } else if (type.is_required()) {
      reject(variable.place, "The variable ${}, of type {}, was not given", variable.name, variable.type);
    }
  }
  return values;
}

std::vector<Step> plan(const TypeSystem& system, const Document& document, const Type& parent,
                       const SelectionSets& sets, const VariableLookup& lookup) {
  const auto is_included = [&](const Selection& selection) {
    return std::ranges::all_of(selection.directives, [&](const Directive& directive) {
      const Json condition = coerce_literal(system, directive.arguments.front().value, {"Boolean!"}, lookup);
      return condition.get<bool>() == (directive.name == "include");
    });
  };
  std::vector<Step> steps;
  for (auto& group : group_fields(document, sets, is_included)) {
    const Field* field = system.field(parent, group.front()->name);
    const Type* type = system.find(TypeRef{field->type}.name());
    auto inner = plan(system, document, *type, selections_under(group), lookup);
    steps.push_back({std::move(group), field, type, std::move(inner)});
  }
  return steps;
}

// Each use of a variable is a copy of it, so a small request could stand for a huge one.
void weigh(const Literal& literal, const VariableLookup& lookup, std::size_t& bytes) {
  const Json* value = literal.kind == Literal::Kind::variable ? lookup(literal, {}) : nullptr;
  if (value != nullptr) bytes += to_text(*value).size();
  if (bytes > argument_bytes) {
    reject_as_too_large(literal.place, "Variables may hold {} MiB, counting each use",
                        argument_bytes / limits::mebibyte);
  }
  for (const auto& item : literal.items) weigh(item, lookup, bytes);
  for (const auto& field : literal.fields) weigh(field.value, lookup, bytes);
}

}  // namespace

VariableLookup Prepared::lookup() const {
  return [this](const Literal& variable, TypeRef /*expected*/) {
    const auto found = variables.find(variable.text);
    return found == variables.end() ? nullptr : &found->second;
  };
}

const Operation& choose_operation(const Document& document, const std::optional<std::string>& name) {
  const auto& all = document.operations;
  if (!name && all.size() > 1) fail(Code::invalid, "The document has several operations, so give 'operationName'");
  const Operation* chosen = name ? find_named(all, *name) : &all.front();
  if (chosen == nullptr) fail(Code::invalid, "There is no operation '{}'{}", *name, suggestion(*name, names_of(all)));
  return *chosen;
}

Prepared prepare(const TypeSystem& system, const Document& document, const Operation& operation, Json variables) {
  Prepared prepared{.root = system.root(operation.kind), .variables = coerce_variables(system, operation, variables)};
  const auto lookup = prepared.lookup();
  prepared.steps = plan(system, document, *prepared.root, {&operation.selections}, lookup);
  if (prepared.steps.size() > limits::batch_actions) {
    reject_as_too_large(operation.place, "An operation may have {} fields at its top level", limits::batch_actions);
  }
  std::size_t bytes = 0;
  for (const auto& step : prepared.steps) {
    for (const auto& argument : step.selections.front()->arguments) weigh(argument.value, lookup, bytes);
  }
  return prepared;
}

}  // namespace tablecast::api::graphql
