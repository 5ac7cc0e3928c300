// The session of a bulk transaction, whose steps must see each other's changes and be counted before it commits.
//
// So it is rehearsed. Its statements name copies of the objects' tables, which are zero-copy clones, and run on those
// at once. The commit runs them again on the real tables, and fails if direct SQL has made any count differ.
//
// A temporary table would end with its request, so each becomes a transient one. These and the copies are dropped with
// the session, or after a crash by the next one.
#pragma once

#include <map>
#include <set>
#include <string>

#include "dataset/location/snowflake/deferring_session.h"

namespace tablecast::dataset::snowflake {

class BulkSession final : public DeferringSession {
 public:
  // `prefix` starts the names of this dataset's work tables, and of no others.
  BulkSession(const connect::Session& session, std::string prefix);
  ~BulkSession() override;

  // The name under which statements must know a table, which is quoted.
  std::string copy_of(const std::string& table);
  std::int64_t execute(const std::string& statement) override;

 private:
  std::string prepared(const std::string& text) override;

  std::string prefix_;
  std::map<std::string, std::string> originals_;  // By the copy's name.
  std::set<std::string> cloned_;
};

void drop_work_tables(Client& client, const std::string& prefix);

}  // namespace tablecast::dataset::snowflake
