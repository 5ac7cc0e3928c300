// One attempt at a run: what the scheduler hands out, and what it takes back.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "catalog/runs.h"
#include "catalog/states.h"
#include "catalog/versions.h"
#include "model/definition.h"

namespace tablecast::run {

// A table as it stood once the plan at `position` had written it.
struct TableView {
  TableKey table;
  std::int64_t position = 0;
};

struct Job {
  RunKey run;
  int attempt = 0;
  FunctionKey function;
  RunFacts facts;
  std::shared_ptr<const Definition> definition;
  std::string code;
  std::string connector_type;
  std::optional<ConnectionKey> connection;
  std::vector<TableView> inputs;  // One per input of the definition.
};

// All that a successful attempt commits. Its files are already durable.
struct Effects {
  std::vector<std::optional<catalog::NewVersion>> outputs;
  catalog::Advance advance;
};

using Outcome = std::variant<Effects, catalog::Failure>;

}  // namespace tablecast::run
