// Who changed what, who logged in, and who was refused. Entries never change; past a limit the oldest go.
#pragma once

#include <vector>

#include "access/caller.h"
#include "access/throttle.h"
#include "catalog/accounts.h"

namespace tablecast::access {

using catalog::AuditEntry;
using catalog::AuditFilter;

// Thread-safe.
class Audit {
 public:
  explicit Audit(catalog::Database& database);

  // Never throws, as what it records has already happened.
  void record(AuditEntry entry);
  // Newest first.
  std::vector<AuditEntry> read(const AuditFilter& filter) const;

 private:
  catalog::Database& database_;
  Throttle refusals_;
};

}  // namespace tablecast::access
