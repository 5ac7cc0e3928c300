#include "dataset/objects/objects.h"

#include <nlohmann/json.hpp>

#include "dataset/objects/group_commit.h"
#include "dataset/objects/query.h"
#include "dataset/objects/working_set.h"
#include "dataset/schema/object_json.h"

namespace tablecast::dataset {
namespace {

std::vector<ObjectState> read_only(LinkPool& pool, const Call& call) {
  std::vector<ObjectState> objects;
  pool.read([&](Link& link) {
    const bool needs_snapshot = call.steps.size() > 1;
    if (needs_snapshot) link.begin_snapshot();
    WorkingSet read(link, {{&call}}, false);
    if (needs_snapshot) link.run("COMMIT");
    objects = read.apply(call, {});
  });
  return objects;
}

}  // namespace

struct Objects::State {
  LinkPool& pool;
  GroupCommit commits{pool};
};

Objects::Objects(Location& location) : state_(std::make_unique<State>(location.site())) {}

Objects::~Objects() = default;

std::vector<Json> Objects::perform(const std::vector<Action>& actions) {
  const auto& schemas = state_->pool.schemas;
  const Call call(schemas, actions);
  const auto objects = call.writes() ? state_->commits.perform(call) : read_only(state_->pool, call);
  std::vector<Json> results(objects.size());
  for (std::size_t i = 0; i < objects.size(); ++i) {
    if (objects[i]) results[i] = object_json(schemas[call.steps[i].slot], objects[i]->row());
  }
  return results;
}

ObjectPage Objects::query(const ObjectQuery& query) { return run_query(state_->pool, query); }

}  // namespace tablecast::dataset
