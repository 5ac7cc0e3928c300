// The Transaction API: bulk changes from files, and exports to files. Asynchronous, and all or nothing.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "dataset/bulk/data_location.h"
#include "dataset/location/location.h"
#include "events/topics.h"

namespace tablecast::dataset {

struct TransactionSettings {
  ProjectKey project;
  std::string dataset;
  std::string mark_prefix;  // Of this dataset's own marks. It survives a change of name.
  std::vector<DataLocation> data_locations;
  std::optional<std::string> topic;  // For the started and completed events.
  bool is_paused = false;            // Those that were unfinished wait, and no other starts.
  std::function<void()> admit;       // May refuse a new one by throwing.
};

// Thread-safe. Transactions run one at a time, in the order in which they were started.
class Transactions {
 public:
  // Takes up those that were unfinished when the last one was destroyed or killed.
  Transactions(TransactionSettings settings, Location& location, events::Topics& topics, const Home& home);
  // Stops the one in progress.
  ~Transactions();

  // `request` is {actions, context}. Throws if that is wrong, and then nothing has started. Returns what report() does.
  Json start(const Json& request);
  // {id, status, ...}. Throws `not_found`.
  Json report(const std::string& id);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tablecast::dataset
