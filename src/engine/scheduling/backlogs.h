// Moves the plans of functions that are far behind between the planner and the catalog. Call within a transaction.
#pragma once

#include "catalog/catalog.h"
#include "engine/scheduling/activity.h"
#include "plan/planner.h"

namespace tablecast::engine {

class Backlogs {
 public:
  // `restore` gives a plan back to the planner.
  Backlogs(catalog::Runs& runs, plan::Planner& planner, Activity& activity, std::size_t near_plans,
           std::function<void(const OpenPlan&)> restore);

  // After a sweep. Brings back the next plans of each backlog whose turn is near, and says whether there were any.
  bool refill();
  bool needs_refill() const;
  // After the last sweep.
  void park_distant_plans();

  // False if it is not parked.
  bool unpark(PlanKey plan);
  void unpark_all(FunctionKey function);
  void cancel_all(FunctionKey function, std::string_view reason);
  // These plans are never parked.
  std::multiset<PlanKey>& spared() { return spared_; }

  // For each function that has parked runs, how many.
  const std::map<FunctionKey, std::int64_t>& lengths() const { return lengths_; }

 private:
  bool is_running_short(const plan::Planner::Backlog& backlog) const { return backlog.runs_before < near_plans_ / 2; }
  void find_start(FunctionKey function);

  catalog::Runs& runs_;
  plan::Planner& planner_;
  Activity& activity_;
  const std::size_t near_plans_;
  const std::function<void(const OpenPlan&)> restore_;
  std::map<FunctionKey, std::int64_t> lengths_;
  std::map<FunctionKey, std::optional<RunKey>> saved_obstacles_;
  std::multiset<PlanKey> spared_;
};

}  // namespace tablecast::engine
