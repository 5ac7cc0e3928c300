#include "api/graphql/validation.h"

#include <algorithm>
#include <map>

#include <nlohmann/json.hpp>

#include "api/graphql/coercion.h"
#include "api/graphql/expansion.h"
#include "base/text.h"

namespace tablecast::api::graphql {
namespace {

bool are_same(const std::vector<Argument>& some, const std::vector<Argument>& others);

bool is_same(const Literal& one, const Literal& other) {
  return one.kind == other.kind && one.text == other.text && std::ranges::equal(one.items, other.items, is_same) &&
         are_same(one.fields, other.fields);
}

// In any order.
bool are_same(const std::vector<Argument>& some, const std::vector<Argument>& others) {
  if (some.size() != others.size()) return false;
  std::map<std::string_view, const Literal*> values;
  for (const auto& argument : some) values.emplace(argument.name, &argument.value);
  return std::ranges::all_of(others, [&](const Argument& other) {
    const auto found = values.find(other.name);
    return found != values.end() && is_same(*found->second, other.value);
  });
}

// Throws a Fault if fields that share a key differ. The document must be valid otherwise: as every type is concrete,
// such fields then have the same parent type, and the same name implies the same shape.
void check_merging(const Document& document, const SelectionSets& sets) {
  for (const auto& group : group_fields(document, sets, [](const Selection& /*any*/) { return true; })) {
    const Selection& first = *group.front();
    for (const Selection* other : group) {
      if (other == &first || (other->name == first.name && are_same(first.arguments, other->arguments))) continue;
      const auto difference = other->name == first.name
                                  ? "their arguments differ"
                                  : formatted("one is '{}' and one '{}'", first.name, other->name);
      throw Fault(
          {Code::invalid, formatted("Two fields are called '{}', but {}. Give one an alias", first.key, difference)},
          {first.place, other->place});
    }
    check_merging(document, selections_under(group));
  }
}

constexpr std::size_t reported_faults = 20;

// Where each variable is first used as each type.
using Uses = std::map<std::pair<std::string_view, std::string_view>, Position>;

bool fits(TypeRef given, TypeRef wanted) {
  if (wanted.is_required() && !given.is_required()) return false;
  if (given.is_list() != wanted.is_list()) return false;
  return given.is_list() ? fits(given.item(), wanted.item()) : given.name() == wanted.name();
}

void check_use(const Variable& variable, TypeRef wanted, Position place) {
  const bool has_fallback = variable.has_default && variable.default_value.kind != Literal::Kind::null;
  if (wanted.text.empty() || fits({variable.type}, has_fallback ? wanted.optional() : wanted)) return;
  throw Fault({Code::invalid, formatted("The variable ${} is declared as {}, but used where {} is expected",
                                        variable.name, variable.type, wanted.text)},
              {variable.place, place});
}

class Validator {
 public:
  Validator(const TypeSystem& system, const Document& document) : system_(system), document_(document) {}

  std::vector<Fault> run() {
    const auto reached = check_expansion(document_);
    std::set<const Fragment*> used;
    for (const auto& fragments : reached) used.insert(fragments.begin(), fragments.end());
    std::map<const Fragment*, Uses> fragment_uses;
    for (const auto& fragment : document_.fragments) {
      attempt([&] { check_fragment(fragment, used.contains(&fragment)); });
      fragment_uses[&fragment] = std::exchange(uses_, {});
    }
    for (std::size_t i = 0; i < document_.operations.size(); ++i) {
      uses_.clear();
      for (const Fragment* fragment : reached[i]) uses_.insert_range(fragment_uses[fragment]);
      attempt([&] { check_operation(document_.operations[i]); });
      if (faults_.size() == reported_faults) break;
    }
    for (const auto& operation : document_.operations) {
      if (faults_.empty()) attempt([&] { check_merging(document_, {&operation.selections}); });
    }
    return std::move(faults_);
  }

 private:
  // A fault ends the check that found it, and the others go on.
  template <typename Check>
  void attempt(const Check& check) {
    try {
      if (faults_.size() < reported_faults) check();
    } catch (const Fault& fault) {
      if (faults_.size() < reported_faults) faults_.push_back(fault);
    }
  }

  const Type& known_type(std::string_view name, Position place) const {
    if (const Type* type = system_.find(name)) return *type;
    std::vector<std::string> names;
    for (const auto& [known, type] : system_.types) names.push_back(known);
    reject(place, "There is no type '{}'{}", name, suggestion(name, names));
  }

  void check_fragment(const Fragment& fragment, bool is_used) {
    if (document_.fragment(fragment.name) != &fragment) {
      reject(fragment.place, "There are two fragments called '{}'", fragment.name);
    }
    if (!is_used) reject(fragment.place, "The fragment '{}' is never used", fragment.name);
    const Type& type = known_type(fragment.type, fragment.place);
    if (type.kind != Type::Kind::object)
      reject(fragment.place, "A fragment cannot be on {}, which has no fields", type.name);
    check_directives(fragment.directives, "FRAGMENT_DEFINITION");
    check_selections(fragment.selections, type);
  }

  void check_operation(const Operation& operation) {
    if (operation.name.empty() && document_.operations.size() > 1) {
      reject(operation.place, "An operation without a name must be the only one");
    }
    if (!operation_names_.insert(operation.name).second) {
      reject(operation.place, "There are two operations called '{}'", operation.name);
    }
    const Type* root = system_.root(operation.kind);
    if (root == nullptr) reject(operation.place, "GraphQL subscriptions are not supported. Read a topic instead");
    check_directives(operation.directives, operation.kind == "query" ? "QUERY" : "MUTATION");
    check_selections(operation.selections, *root);
    check_variables(operation.variables);
  }

  void check_variables(const std::vector<Variable>& variables) {
    std::map<std::string_view, const Variable*> defined;
    for (const auto& variable : variables) {
      if (!defined.emplace(variable.name, &variable).second) {
        reject(variable.place, "There are two variables called ${}", variable.name);
      }
      if (known_type(TypeRef{variable.type}.name(), variable.place).kind == Type::Kind::object) {
        reject(variable.place, "The variable ${} cannot be of the output type {}", variable.name, variable.type);
      }
      if (variable.has_default) attempt([&] { coerce_literal(system_, variable.default_value, {variable.type}, {}); });
      check_directives(variable.directives, "VARIABLE_DEFINITION");
    }
    std::set<std::string_view> used;
    for (const auto& [use, place] : uses_) {
      used.insert(use.first);
      attempt([&] {
        const auto found = defined.find(use.first);
        if (found == defined.end()) reject(place, "The variable ${} is not defined", use.first);
        check_use(*found->second, {use.second}, place);
      });
    }
    if (!faults_.empty()) return;  // A check that ended early may have missed a use.
    for (const auto& variable : variables) {
      if (!used.contains(variable.name)) reject(variable.place, "The variable ${} is never used", variable.name);
    }
  }

  void check_selections(const std::vector<Selection>& selections, const Type& parent) {
    for (const auto& selection : selections) {
      attempt([&] {
        selection.kind == Selection::Kind::field ? check_field(selection, parent) : check_spread(selection, parent);
      });
    }
  }

  void check_field(const Selection& selection, const Type& parent) {
    const Field* field = system_.field(parent, selection.name);
    if (field == nullptr) {
      reject(selection.place, "{} has no field '{}'{}", parent.name, selection.name,
             suggestion(selection.name, names_of(parent.fields)));
    }
    check_arguments(selection.arguments, field->arguments, field->name, selection.place);
    check_directives(selection.directives, "FIELD");
    const Type& type = *system_.find(TypeRef{field->type}.name());
    if ((type.kind == Type::Kind::object) == selection.selections.empty()) {
      reject(selection.place, "'{}' is of type {}, so it {} a selection of fields", field->name, field->type,
             selection.selections.empty() ? "needs" : "cannot have");
    }
    check_selections(selection.selections, type);
  }

  void check_spread(const Selection& selection, const Type& parent) {
    const bool is_inline = selection.kind == Selection::Kind::inline_fragment;
    check_directives(selection.directives, is_inline ? "INLINE_FRAGMENT" : "FRAGMENT_SPREAD");
    std::string_view condition = selection.name;
    if (!is_inline) {
      const Fragment* fragment = document_.fragment(selection.name);
      if (fragment == nullptr) reject(selection.place, "There is no fragment '{}'", selection.name);
      if (system_.find(fragment->type) == nullptr) return;  // Reported at its definition.
      condition = fragment->type;
    }
    if (!condition.empty() && &known_type(condition, selection.place) != &parent) {
      reject(selection.place, "A fragment on {} cannot be spread within {}", condition, parent.name);
    }
    check_selections(selection.selections, parent);
  }

  void check_directives(const std::vector<Directive>& directives, std::string_view location) {
    std::set<std::string_view> seen;
    for (const auto& directive : directives) {
      attempt([&] {
        const DirectiveType* type = find_named(system_.directives, directive.name);
        if (type == nullptr) reject(directive.place, "There is no directive @{}", directive.name);
        if (!std::ranges::contains(type->locations, location)) {
          reject(directive.place, "@{} cannot be used on a {}", directive.name,
                 replace_all(to_lower(location), "_", " "));
        }
        if (!seen.insert(directive.name).second) reject(directive.place, "@{} is given twice", directive.name);
        check_arguments(directive.arguments, type->arguments, "@" + directive.name, directive.place);
      });
    }
  }

  void check_arguments(const std::vector<Argument>& given, const std::vector<Input>& inputs, std::string_view owner,
                       Position place) {
    const Json some_value = true;
    const auto note_use = [&](const Literal& variable, TypeRef expected) {
      uses_.emplace(Uses::key_type(variable.text, expected.text), variable.place);
      return &some_value;
    };
    attempt([&] { coerce_arguments(system_, given, inputs, owner, place, note_use); });
  }

  const TypeSystem& system_;
  const Document& document_;
  std::set<std::string_view> operation_names_;
  Uses uses_;  // Of the definition being checked.
  std::vector<Fault> faults_;
};

}  // namespace

std::vector<Fault> validate(const TypeSystem& system, const Document& document) {
  return Validator(system, document).run();
}

}  // namespace tablecast::api::graphql
