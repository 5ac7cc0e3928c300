// A feed's connections to PostgreSQL, which stay open for as long as it runs, and the commands for replication slots.
// Such a slot makes the server keep its log until the feed has read it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "db/postgres/client.h"

namespace tablecast::connect::postgres {

class FeedClient : public db::postgres::Client {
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

inline std::string quoted_name(std::string_view name) { return db::enclosed(name, '"'); }
inline std::string literal(std::string_view text) { return db::enclosed(text, '\''); }

// A place in the log. All that committed before it has been seen, and nothing else.
using Lsn = std::int64_t;

std::string lsn_text(Lsn lsn);
Lsn parse_lsn(std::string_view text);

struct Slot {
  bool is_lost = false;  // The server has removed log that it needs.
  Lsn confirmed = 0;
};

// Throws `invalid` for one that is not for pgoutput in this database.
std::optional<Slot> find_slot(FeedClient& client, const std::string& name);
// Keeps other feeds from the slot, even before it exists, until the connection closes. Waits a little for a reader
// that is on its way out, and then throws `unavailable`.
void claim_slot(FeedClient& client, const std::string& name);
void unclaim_slot(FeedClient& client, const std::string& name);
// If it exists.
void drop_slot(FeedClient& client, const std::string& name);

struct SlotStart {
  Lsn lsn = 0;
  std::string snapshot;  // The database as of `lsn`. It can be imported until that connection's next command.
};

// Waits for the transactions that are open. Where the server can, a lasting slot is one that standbys copy.
SlotStart create_slot(FeedClient& replication, const std::string& name, bool is_temporary);
// Has standbys copy a slot of the feed's own, if it exists and they do not. Logs what else a promotion would need.
void prepare_for_failover(const Session& session, FeedClient& replication, const std::string& name, bool is_own);

}  // namespace tablecast::connect::postgres
