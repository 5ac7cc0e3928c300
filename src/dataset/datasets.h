// The server's datasets, kept open and in step with their definitions.
#pragma once

#include <memory>
#include <string_view>

#include "dataset/bulk/transactions.h"
#include "dataset/objects.h"
#include "engine/engine.h"

namespace tablecast::dataset {

// What the data APIs use of an open dataset. Hold it for one request only: `apply` waits for its holders.
struct OpenDataset {
  const ObjectSchemas& schemas;
  Objects& objects;
  Transactions& transactions;
};

// Thread-safe.
class Datasets {
 public:
  Datasets(engine::Engine& engine, events::Topics& topics);
  ~Datasets();

  // Throws `not_found`, suggesting the nearest name. Waits while the dataset is being changed.
  std::shared_ptr<const OpenDataset> open(std::string_view project, std::string_view name);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tablecast::dataset
