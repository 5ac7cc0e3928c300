// What a function sees as `ctx`.
#pragma once

#include <map>
#include <string>

#include "base/clock.h"
#include "base/ids.h"

namespace tablecast {

// Values that a function keeps between successful runs: each is JSON text, tagged as docs/worker-protocol.md says.
using Attributes = std::map<std::string, std::string, std::less<>>;

// The same for every attempt of a run.
struct RunFacts {
  PlanId plan;
  RunId run;
  std::string collection;
  std::string function;
  Timestamp triggered_on;  // When the plan was opened.
};

}  // namespace tablecast
