// SQL sessions for a location on Snowflake, whose API lets no transaction span two requests. They make it look to
// shared code like a database that has ordinary transactions.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "db/snowflake/client.h"

namespace tablecast::dataset::snowflake {

using db::snowflake::Client;
using db::snowflake::Step;

// Between BEGIN and COMMIT it only collects what changes rows, and then sends it all as one transaction. So a query
// does not see those changes, and execute() cannot count them. As in Snowflake itself, DDL commits what came before.
class DeferringSession : public db::SqlSession {
 public:
  explicit DeferringSession(const connect::Session& session);

  // For what must not wait for the commit.
  Client& client() { return client_; }
  void defer(Step step) { steps_.push_back(std::move(step)); }
  // The step that ends the open transaction, if it has any other.
  void close_with(Step step) { last_step_ = std::move(step); }

  std::string literal(std::string_view text) const override;
  std::string summary() override { return client_.summary(); }
  std::int64_t execute(const std::string& statement) override;
  db::TextRows select(const std::string& query) override { return client_.select(prepared(query)); }
  std::optional<db::TableInfo> describe(const db::TableName& table) override;
  // Snowflake enforces no foreign keys.
  db::SqlColumn new_column(const std::string& name, const db::SqlType& ideal, std::size_t key_columns) const override;
  std::string retype_statement(const db::TableName& table, const db::SqlColumn& column) override;
  void load(const db::TableName& table, std::span<const db::SqlColumn> columns, const db::RowFeed& feed) override;
  // Every value comes as text.
  void read(const db::BoundQuery& query, db::RowSink& sink) override;

 protected:
  // The text to send for a query, or for the name of a table to load.
  virtual std::string prepared(const std::string& text) { return text; }
  bool is_in_transaction() const { return is_in_transaction_; }

 private:
  void end_transaction(bool commits);

  Client client_;
  bool is_in_transaction_ = false;
  std::vector<Step> steps_;
  std::optional<Step> last_step_;
};

// The session of a bulk transaction, whose steps must see each other's changes and be counted before it commits.
//
// So it is rehearsed. Its statements name copies of the objects' tables, which are zero-copy clones, and run on those
// at once. The commit runs them again on the real tables, and fails if direct SQL has made any count differ.
//
// A temporary table would end with its request, so each becomes a transient one. These and the copies are dropped with
// the session, or after a crash by the next one.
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
