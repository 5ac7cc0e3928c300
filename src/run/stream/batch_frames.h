// Turns a stream's batch into the frames that its function gets.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "catalog/catalog.h"
#include "model/run_log.h"
#include "run/job.h"
#include "run/stream/batch.h"
#include "versions/version_store.h"

namespace tablecast::run {

// The stored mirror of each slot, if it has one that the batch with this id left. A dataset's are known by the names of
// its `tables` instead, as its slots may move.
std::vector<std::optional<VersionKey>> find_mirrors(const catalog::SyncBases& bases, std::size_t slots,
                                                    const std::string& batch,
                                                    const std::vector<QualifiedName>& tables = {});

struct BatchFrames {
  versions::Arguments arguments;  // One frame for each slot.
  catalog::SyncBases mirrors;     // To commit with the run.
};

// A mirror is stored as a snapshot, whatever the function makes of it.
BatchFrames frames_of_batch(const StreamBatch& batch, const Job& job, catalog::Catalog& catalog,
                            const versions::VersionStore& store, const diff::Workspace& workspace, RunLog& log);

}  // namespace tablecast::run
