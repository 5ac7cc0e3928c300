// Replication slots.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "connectors/cdc/postgres/connection.h"

namespace tablecast::connect::postgres {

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
