// One write transaction in a location, which records its changes in the outbox as it commits. There is one at a time,
// so the outbox is in the order of commits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "dataset/location/fair_lock.h"
#include "dataset/location/link.h"
#include "dataset/location/outbox.h"
#include "db/session.h"

namespace tablecast::dataset {

// The connection was lost during a commit, and the location could not be asked whether it took effect.
class UnknownOutcome : public Error {
 public:
  explicit UnknownOutcome(const std::string& message) : Error(Code::unavailable, message) {}
};

// Used from one thread. Destroying it before commit() rolls back, and after any error that is all it is good for.
class WriteTransaction {
 public:
  // A bulk change of more rows of one table than this is cheaper to record as a reload.
  static constexpr std::int64_t most_single_changes = 10'000;  // LIMIT

  // Begins the transaction, unless the link has. `guard` holds the write lock. `made_by` is one of the made_ constants.
  WriteTransaction(FairLock::Guard guard, std::unique_ptr<Link> link, std::string_view made_by, bool has_begun = false);

  // Statements must give only checked values, and set `version` (one more) and `updated` in each row that they change.
  // They must not end the transaction, as any DDL but that of temporary tables does in MySQL.
  db::SqlSession& sql() { return link_->sql(); }
  Link& link() { return *link_; }
  const ObjectTable& table(std::size_t slot) { return link_->table(slot); }
  Timestamp time() const { return time_; }  // For `created` and `updated`.

  // Streams the objects of `SELECT <each field> FROM <table> <rest>`, as object_value.h has them. The columns are
  // qualified by the table's name, so `rest` may join.
  void read(std::size_t slot, const std::string& rest, const RowVisitor& visit);

  // False if the location captures changes by itself. The next two then do nothing.
  bool needs_records() const;
  // Tells the feed of one change. An empty row is a side that does not exist. It may be called from a visitor. Bulk
  // changes that grow too large to hold turn into reloads.
  void record(std::size_t slot, Row before, Row after);
  // Tells the feed that any of a table's rows may have changed.
  void record_reload(std::size_t slot);

  // Small texts that commit with the data, so that a restart can tell whether a transaction did. What is read here is
  // final: no earlier transaction is still in flight. A name has at most 200 bytes.
  std::optional<std::string> mark(std::string_view name);
  void set_mark(std::string_view name, const std::string& text);

  // Durable on return. Any error but UnknownOutcome means that nothing was committed.
  void commit();
  // Once the transaction has ended: the connection, to be used again. It may be null.
  std::unique_ptr<Link> take_link() { return std::move(link_); }

 private:
  FairLock::Guard guard_;  // First, so that the lock is held until the transaction has ended.
  std::unique_ptr<Link> link_;
  LinkPool& pool_;
  std::string_view made_by_;
  std::string token_;  // Empty where the outcome of a commit is always known.
  Timestamp time_;
  std::vector<RowChange> changes_;
  std::size_t bytes_ = 0;
  std::set<std::size_t> reloads_;
};

}  // namespace tablecast::dataset
