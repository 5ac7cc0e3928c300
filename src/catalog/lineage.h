// Which run made a table version and from which versions, and which runs have read it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "catalog/database.h"

namespace tablecast::catalog {

struct VersionName {
  std::string table;  // "collection/name"
  VersionId id;
  std::int64_t number = 0;
  std::int64_t rows = 0;
  bool expired = false;
};

// A committed run.
struct RunLink {
  RunKey key;
  RunId id;
  PlanId plan;
  std::string function;
  std::string code;
};

class Lineage {
 public:
  explicit Lineage(Database& database) : database_(database) {}

  RunLink maker(VersionKey version);
  std::vector<RunLink> readers(VersionKey version);
  std::vector<VersionName> inputs(RunKey run);
  std::vector<VersionName> outputs(RunKey run);

 private:
  Database& database_;
};

}  // namespace tablecast::catalog
