// A feed's connections, which stay open for as long as it runs.
#pragma once

#include <string>
#include <string_view>

#include "db/postgres/client.h"

namespace tablecast::connect::postgres {

class FeedClient : public Client {
 public:
  enum class Use { queries, replication };

  FeedClient(const Session& session, Use use);
  // For tests of decoding. Any query fails as if the connection were lost.
  FeedClient() = default;

  // The first cell of a query's result.
  std::string value(const std::string& query) { return select(query).at(0).at(0); }
  bool is_true(const std::string& condition) { return value("SELECT " + condition) == "t"; }
  bool publishes_generated_columns() const { return PQserverVersion(handle()) >= 18'00'00; }
  bool has_failover_slots() const { return PQserverVersion(handle()) >= 17'00'00; }
  // Tells one database from all others, whatever its address.
  std::string identity();
};

inline std::string quoted_name(std::string_view name) { return sql::enclosed(name, '"'); }
inline std::string literal(std::string_view text) { return sql::enclosed(text, '\''); }

}  // namespace tablecast::connect::postgres
