// Who changed what, who logged in, and who was refused. Entries never change; past a limit the oldest go.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "access/caller.h"
#include "access/throttle.h"
#include "catalog/database.h"

namespace tablecast::access {

struct AuditEntry {
  std::int64_t seq = 0;  // The log sets this and the time.
  Timestamp time;
  std::string user;
  TokenId token;
  std::string address;
  std::string action;
  std::string project;
  int status = 0;
  std::string detail;
};

struct AuditFilter {
  std::optional<ProjectKey> project;
  std::optional<std::string> user;
  std::optional<std::int64_t> before;
  std::optional<std::int64_t> limit;
};

// Thread-safe.
class Audit {
 public:
  explicit Audit(catalog::Database& database);

  // Never throws, as what it records has already happened.
  void record(const AuditEntry& entry);
  // Newest first.
  std::vector<AuditEntry> read(const AuditFilter& filter) const;

 private:
  catalog::Database& database_;
  Throttle refusals_;
};

}  // namespace tablecast::access
