// The graph of functions and the tables between them. Given the function that starts a plan, it says which others
// follow, and in what order.
#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include "base/ids.h"

namespace tablecast::plan {

struct Node {
  FunctionKey function;
  std::vector<TableKey> inputs;
  std::vector<TableKey> triggers;
  std::vector<TableKey> outputs;
  bool enabled = true;
  bool may_merge = false;  // Its next run would also do whatever this one is for, and no other function waits for it.
};

// One function's place in a plan.
struct Step {
  FunctionKey function;
  std::vector<std::size_t> after;  // The earlier steps that it waits for.
  std::vector<TableKey> stale;     // Inputs on a cycle, which it reads as they stood before the plan.
};

class Graph {
 public:
  Graph() = default;
  // Each table has at most one writer.
  explicit Graph(const std::vector<Node>& nodes);

  const Node& node(FunctionKey function) const { return nodes_.at(function); }

  // Functions that each trigger the next, the last the first. Empty if there is no such cycle.
  std::vector<FunctionKey> trigger_cycle() const;

  void allow_merging(FunctionKey function) { nodes_.at(function).may_merge = true; }

  // `root` first, then every enabled function that its tables can trigger. Needs a graph with no trigger cycle.
  std::vector<Step> steps_from(FunctionKey root) const;

 private:
  std::vector<FunctionKey> triggered_by(FunctionKey function) const;
  std::vector<FunctionKey> reachable_from(FunctionKey root) const;

  std::map<FunctionKey, Node> nodes_;
  std::map<TableKey, std::vector<FunctionKey>> watchers_;
};

}  // namespace tablecast::plan
