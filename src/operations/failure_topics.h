// Announces each failed run and plan on its project's topic `_failures`, exactly once.
//
// The catalog notes a failure in the transaction that records it. A thread gives some notes a batch id, durably,
// appends their events with that id as a mark, and deletes them. After a kill, the mark says whether the append took.
#pragma once

#include <thread>

#include "base/json.h"
#include "catalog/vault.h"
#include "engine/editor.h"
#include "events/topics.h"

namespace tablecast::operations {

// Thread-safe.
class FailureTopics {
 public:
  FailureTopics(engine::Editor& editor, engine::PlanControl& plans, events::Topics& topics);
  ~FailureTopics();

  // `spec` names a topic as a dataset's `notifications` does, but needs no name. An empty one leaves the built-in log.
  void configure(ProjectKey project, const JsonObject& spec);

 private:
  void define();
  void keep_announcing(const std::stop_token& stop);
  bool announce_batch();

  engine::Editor& editor_;
  engine::PlanControl& plans_;
  events::Topics& topics_;
  const catalog::Vault vault_;
  Mutex defining_;  // So that older definitions never replace newer ones.
  std::jthread announcer_;
};

}  // namespace tablecast::operations
