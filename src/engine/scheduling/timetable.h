// Decides when a publisher gets its next plan: when its cron schedule ticks, or when its stream has a batch. A tick
// that cannot open its plan yet stays due, so later ones merge with it; so do those missed while the server was down.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/scheduling/topology.h"
#include "plan/planner.h"

namespace tablecast::engine {

class Timetable {
 public:
  explicit Timetable(catalog::States& states) : states_(states) {}

  // Follows the schedules of `topology`. Those that differ from `previous` start from `now`.
  void update(const Topology& topology, const Topology& previous, Timestamp now);

  // A stream's request stands until one of its attempts starts.
  void request(FunctionKey stream) { requests_.try_emplace(stream); }
  void note_start(FunctionKey function) { requests_.erase(function); }
  // The functions whose plans must be opened now, in the caller's transaction.
  std::vector<FunctionKey> take_due(const plan::Planner& planner, Timestamp now, bool is_server_paused);

  std::optional<Timestamp> next_wake() const;
  std::optional<std::string> why_paused(FunctionKey function) const;

 private:
  struct Entry {
    CronSchedule schedule;
    Timestamp tick;
    std::optional<std::string> paused;
  };

  catalog::States& states_;
  std::map<FunctionKey, Entry> entries_;
  std::map<FunctionKey, std::optional<std::string>> requests_;  // Each with why it is paused.
};

}  // namespace tablecast::engine
