// The actions of one call to Objects::perform, with their ids and values parsed and checked. This is all the checking
// that needs no database, so it is done before the call waits for its commit.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "dataset/location/stored_row.h"
#include "dataset/objects/objects.h"

namespace tablecast::dataset {

struct Step {
  const Action* action = nullptr;
  std::size_t slot = 0;
  std::string id;
  bool is_fresh = false;                         // The id was made here, so no object has it.
  std::vector<std::optional<Value>> properties;  // Nothing for one that stays as it is.
};

// One state of one object. Null if it does not exist.
using ObjectState = std::shared_ptr<const OwnedRow>;

struct Call {
  // Throws for a bad action, naming its label and the field. The actions must outlive the call.
  Call(const ObjectSchemas& schemas, const std::vector<Action>& actions);

  bool writes() const;

  Arena arena;
  std::vector<Step> steps;
};

// `error`, after the action's label if it has one.
Error labeled(const Error& error, const Action& action);

}  // namespace tablecast::dataset
