// Read-only connections to the catalog, so that listings, lineage, metrics and gc never hold up the connection that
// runs commit through.
//
// SQLite shows a commit to other connections before its COMMIT returns. So a reader sees all that was acknowledged
// before it began, and nothing that the writer's own connection would not show.
#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <vector>

#include "base/mutex.h"
#include "catalog/definitions.h"
#include "catalog/files.h"
#include "catalog/history.h"
#include "catalog/lineage.h"
#include "catalog/states.h"
#include "catalog/versions.h"

namespace tablecast::catalog {

// The catalog as it stood at the first query.
struct Reader {
  explicit Reader(const Path& file) : database(file, Database::Mode::read_only) {}

  Database database;
  Definitions definitions{database};
  Versions versions{database};
  Files files{database};
  States states{database};
  History history{database};
  Lineage lineage{database};
};

// Thread-safe.
class Readers {
 public:
  using Lease = std::unique_ptr<Reader, std::function<void(Reader*)>>;

  Readers(Path file, Database& writer) : file_(std::move(file)), writer_(writer) {}

  // The write-ahead log cannot start afresh under a reader, so readers that overlap would let it grow for ever. Once
  // it is long, this waits for the other leases to end. So hold no lease, lock or transaction when you call it, and
  // do not keep the lease while you wait for a client or a plan.
  Lease read();

 private:
  std::unique_ptr<Reader> admit();
  void take_back(std::unique_ptr<Reader> reader);

  const Path file_;
  Database& writer_;
  Mutex mutex_;
  std::condition_variable_any returned_;
  std::vector<std::unique_ptr<Reader>> idle_ GUARDED_BY(mutex_);
  int leases_ GUARDED_BY(mutex_) = 0;
};

}  // namespace tablecast::catalog
