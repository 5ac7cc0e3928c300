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
  // A function that is behind, and must run once for each commit, took this long. It would never catch up with a source
  // that is quicker, so for a while the source's plans come a little less often than that, and each holds more.
  void keep_pace(FunctionKey source, FunctionKey behind, std::chrono::microseconds taken, Timestamp now);

  // The functions whose plans must be opened now, in the caller's transaction. `shortage` says why none may be.
  std::vector<FunctionKey> take_due(const plan::Planner& planner, Timestamp now, bool is_server_paused,
                                    const std::function<std::optional<std::string>()>& shortage);

  std::optional<Timestamp> next_wake() const;
  // Not for the moments in which a stream waits for its earlier plans, as that is how its batches form.
  std::optional<std::string> why_paused(FunctionKey function) const;

 private:
  struct Entry {
    CronSchedule schedule;
    Timestamp tick;
    bool is_subscriber = false;
    std::optional<std::string> paused;
  };

  struct Pace {
    std::chrono::microseconds interval{};
    Timestamp until;
    Timestamp last_plan;
  };

  bool keeps_to_pace(FunctionKey source, Timestamp now);

  catalog::States& states_;
  std::map<FunctionKey, Pace> paces_;
  std::map<FunctionKey, std::chrono::microseconds> last_times_;
  std::optional<Timestamp> next_paced_;
  std::map<FunctionKey, Entry> entries_;
  std::map<FunctionKey, std::optional<std::string>> requests_;  // Each with why it is paused.
};

}  // namespace tablecast::engine
