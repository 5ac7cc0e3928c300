// Snowflake's SQL API. Each request is a session of its own, so no transaction or temporary table outlives one.
//
// A client is used from one thread, and throws as warehouse::Warehouse does. A statement takes effect at most once.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "connect/connector.h"
#include "db/session.h"
#include "db/table_name.h"
#include "net/http/rest_client.h"

namespace tablecast::db::snowflake {

std::vector<connect::ConnectionField> account_fields();

// What a connection's fields say of a Snowflake account, and of how to log in to it.
struct Account {
  // Throws `invalid` for a bad field, with no I/O.
  explicit Account(const Connection& connection);

  TablePath resolve(TablePath table) const;

  std::string url;
  // As Snowflake keeps them. The role and the warehouse are empty for the user's defaults.
  std::string database;
  std::string schema;
  std::string role;
  std::string warehouse;
  net::RestService login;
};

// The statement names something that does not exist, or that the role may not see.
class MissingObject : public Error {
 public:
  explicit MissingObject(const std::string& message) : Error(Code::invalid, message) {}
};

struct Step {
  std::string statement;
  std::string rows;  // What the count of rows that it changes must be, such as "> 0". Empty for any.
};

// Each is text or null, and valid only during the call.
using CellVisitor = std::function<void(Row)>;
using NamedRow = std::map<std::string, std::string, std::less<>>;

class Client {
 public:
  explicit Client(const connect::Session& session);

  const Account& account() const { return account_; }
  std::string summary();

  // Returns the number of rows that it changed. `bound` is the text for its one `?`.
  std::int64_t execute(const std::string& statement, std::optional<std::string_view> bound = {});
  // All the steps or none. If one changes another count of rows than it must, this throws `unavailable`.
  void transact(std::span<const Step> steps);

  // Holds one partition of the result at a time.
  void read(const std::string& query, const CellVisitor& visit);
  // For small results. Null is empty text.
  TextRows select(const std::string& query);
  // The same by the columns' names, in lower case: for SHOW and DESCRIBE.
  std::vector<NamedRow> show(const std::string& statement);

 private:
  struct Reply;

  Json run(const std::string& statement, std::optional<std::string_view> bound, bool changes, std::size_t count = 1);
  Reply submit(Json& body, bool changes);
  Reply await(const std::string& handle);
  Reply send(net::HttpRequest request);
  Json result_of(const Reply& reply) const;
  void visit_rows(const Json& result, const CellVisitor& visit);
  std::string statement_url(const std::string& handle) const;

  const connect::Session& session_;
  Account account_;
  net::RestClient rest_;
  bool sets_autocommit_ = false;
};

}  // namespace tablecast::db::snowflake
