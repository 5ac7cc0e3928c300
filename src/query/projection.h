// Old rows seen through a newer schema, so that versions with different columns can be compared.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/scan.h"
#include "query/workspace.h"
#include "store/batch.h"

namespace tablecast::query {

// Columns match by name. A new one is null. One whose type changed is converted if every value survives that, and
// otherwise lost: it is null too.
class Projection {
 public:
  // Reads `old` only if some type changed.
  Projection(const Scan& old, Schema schema, const Workspace& workspace);

  store::Batch apply(const store::Batch& batch) const;
  // All of `old`, in one new file in the scratch folder.
  Scan write(const Scan& old, const Workspace& workspace) const;
  const std::vector<std::string>& lost_columns() const { return lost_; }

 private:
  Schema schema_;
  bool changes_nothing_;
  std::vector<std::optional<int>> sources_;  // For each column, its position in the old schema.
  std::vector<std::string> lost_;
};

}  // namespace tablecast::query
