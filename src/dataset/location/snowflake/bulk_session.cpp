#include "dataset/location/snowflake/bulk_session.h"

#include "base/log.h"
#include "base/text.h"
#include "db/snowflake/syntax.h"

namespace tablecast::dataset::snowflake {

using connect::snowflake::quoted_name;

BulkSession::BulkSession(const connect::Session& session, std::string prefix)
    : DeferringSession(session), prefix_(std::move(prefix)) {
  drop_work_tables(client(), prefix_);
}

BulkSession::~BulkSession() {
  try {
    drop_work_tables(client(), prefix_);
  } catch (...) {
    log_error(formatted("The tables {}* stay in Snowflake until the next bulk transaction: {}", prefix_,
                        to_string(current_error().code())));
  }
}

// The last underscore keeps one name from starting another.
std::string BulkSession::copy_of(const std::string& table) {
  auto copy = formatted("{}copy_{}_", prefix_, originals_.size());
  originals_[copy] = table;
  return copy;
}

// A bulk transaction names its temporary tables tablecast_<something>. The names of its users come in upper case.
std::string BulkSession::prepared(const std::string& text) {
  for (const auto& [copy, original] : originals_) {
    if (!text.contains(copy) || !cloned_.insert(copy).second) continue;
    client().execute(formatted("CREATE TRANSIENT TABLE {} CLONE {}", copy, original));
  }
  return replace_all(replace_all(text, "CREATE TEMPORARY ", "CREATE TRANSIENT "), " tablecast_", " " + prefix_);
}

std::int64_t BulkSession::execute(const std::string& statement) {
  const auto rehearsed = prepared(statement);
  auto real = rehearsed;
  for (const auto& [copy, original] : originals_) real = replace_all(real, copy, original);
  if (!is_in_transaction() || real == rehearsed) return DeferringSession::execute(rehearsed);
  const auto rows = client().execute(rehearsed);
  defer({real, formatted("= {}", rows)});
  return rows;
}

void drop_work_tables(Client& client, const std::string& prefix) {
  const auto& account = client.account();
  for (auto& table : client.show(formatted("SHOW TERSE TABLES LIKE '{}%' IN SCHEMA {}.{}", prefix,
                                           quoted_name(account.database), quoted_name(account.schema)))) {
    client.execute("DROP TABLE IF EXISTS " + quoted_name(table["name"]));
  }
}

}  // namespace tablecast::dataset::snowflake
