// A keyed table that follows changes, at a cost that follows theirs.
//
// Each batch becomes a layer on the version before. Small layers are merged as they gather, so a version has a
// logarithmic number of them, and a row is rewritten a logarithmic number of times.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "catalog/versions.h"
#include "diff/row_guard.h"
#include "run/stream/change_spool.h"

namespace tablecast::run {

struct MirrorBase {
  Scan scan;
  std::vector<VersionKey> owners;  // Of its layers.
  std::vector<std::string> keys;
};

// The version that `changes` make of `base`, with its new files in the scratch folder, or nothing if no row changed.
// `guard` is null or describes `base`. Afterwards it is null or describes the result.
std::optional<catalog::NewVersion> advance_mirror(const MirrorBase& base, const SlotChanges& changes,
                                                  std::unique_ptr<query::RowGuard>& guard,
                                                  const query::Workspace& workspace);

}  // namespace tablecast::run
