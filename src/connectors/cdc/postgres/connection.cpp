#include "connectors/cdc/postgres/connection.h"

#include <chrono>

#include "base/limits.h"
#include "base/retry.h"
#include "base/text.h"

namespace tablecast::connect::postgres {
namespace {

using namespace std::chrono_literals;

constexpr RetryPolicy while_in_use{.first = 20ms, .longest = 20ms, .patience = 3s};  // LIMIT

// A snapshot may take hours, and must fail rather than leave rows out. The server must notice a client that has
// vanished, as its session holds the claim on a slot.
constexpr auto feed_settings = R"(SET row_security = off; SET synchronous_commit = local;
  SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3;
  SELECT set_config(name, '0', false) FROM unnest(ARRAY['statement_timeout', 'transaction_timeout',
    'idle_session_timeout', 'idle_in_transaction_session_timeout']) AS name
  WHERE current_setting(name, true) IS NOT NULL; SET jit = off)";

// Some proxies give each client a session for as long as it stays. A pooler hands out its idle sessions either in turn,
// so that this client's changes, or the latest first, so that a second client gets the same.
bool shares_sessions(db::postgres::Client& client, const Session& session) {
  db::postgres::Client other(db::postgres::address_of(session.connection), session.stop);
  const std::string query = "SELECT pg_backend_pid()";
  const auto first = client.select(query);
  return client.select(query) != first || other.select(query) == first;
}

std::string lock_of(const std::string& slot) {
  return formatted("hashtextextended({}, 0)", literal("tablecast " + slot));
}

}  // namespace

FeedClient::FeedClient(const Session& session, Use use)
    : db::postgres::Client(db::postgres::address_of(session.connection), session.stop,
                           formatted("tcp_user_timeout={} {}", limits::database_silence_seconds * 1'000,
                                     use == Use::replication ? "replication=database" : "")) {
  if (use == Use::queries && is_proxied() && shares_sessions(*this, session)) db::postgres::refuse_pooled_capture();
  keep_session();
  execute(feed_settings);
  // A new slot waits for the transactions that are open, and holds nobody up meanwhile.
  if (use == Use::replication) execute("SET lock_timeout = 0");
}

std::string FeedClient::identity() {
  return value(R"(SELECT system_identifier || '.' || oid FROM pg_control_system(), pg_database
    WHERE datname = current_database())");
}

std::string lsn_text(Lsn lsn) { return formatted("{:X}/{:X}", lsn >> 32, lsn & UINT32_MAX); }

Lsn parse_lsn(std::string_view text) {
  const auto halves = split(text, "/");
  const auto half = [&](std::size_t i) { return std::stoll(std::string(halves.at(i)), nullptr, 16); };
  return half(0) << 32 | half(1);
}

std::optional<Slot> find_slot(FeedClient& client, const std::string& name) {
  const auto rows = client.select(formatted(R"(SELECT
      plugin = 'pgoutput' AND database = current_database() AND NOT two_phase, wal_status = 'lost',
      confirmed_flush_lsn - '0/0' FROM pg_replication_slots WHERE slot_name = {})",
                                            literal(name)));
  if (rows.empty()) return std::nullopt;
  if (rows[0][0] != "t") {
    fail(Code::invalid,
         "The replication slot '{}' is for another database or plugin, or for two-phase commits. Name another, and it "
         "will be created",
         name);
  }
  return Slot{rows[0][1] == "t", parse_integer(rows[0][2]).value_or(0)};
}

void claim_slot(FeedClient& client, const std::string& name) {
  Retry retry(while_in_use);
  while (!client.is_true(formatted(R"(CASE WHEN NOT EXISTS (SELECT FROM pg_replication_slots
      WHERE slot_name = {} AND active) THEN pg_try_advisory_lock({}) END)",
                                   literal(name), lock_of(name)))) {
    if (!retry.wait()) {
      fail(Code::unavailable, "The replication slot '{}' is in use by another reader. Each needs a slot of its own",
           name);
    }
  }
}

void unclaim_slot(FeedClient& client, const std::string& name) {
  client.execute(formatted("SELECT pg_advisory_unlock({})", lock_of(name)));
}

void drop_slot(FeedClient& client, const std::string& name) {
  client.execute(formatted("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = {}",
                           literal(name)));
}

SlotStart create_slot(FeedClient& replication, const std::string& name, bool is_temporary) {
  const bool fails_over = !is_temporary && replication.has_failover_slots();
  const auto row =
      replication
          .select(formatted("CREATE_REPLICATION_SLOT {} {} LOGICAL pgoutput (SNAPSHOT 'export'{})", quoted_name(name),
                            is_temporary ? "TEMPORARY" : "", fails_over ? ", FAILOVER true" : ""))
          .at(0);
  return {parse_lsn(row.at(1)), row.at(2)};
}

void prepare_for_failover(const Session& session, FeedClient& replication, const std::string& name, bool is_own) {
  if (!replication.has_failover_slots()) return;
  const auto has_slot = [&](std::string_view condition) {
    return replication.is_true(formatted("EXISTS (SELECT FROM pg_replication_slots WHERE {})", condition));
  };
  const bool stays_behind = has_slot(formatted("slot_name = {} AND NOT failover", literal(name)));
  if (stays_behind && is_own) {
    replication.execute(formatted("ALTER_REPLICATION_SLOT {} (FAILOVER true)", quoted_name(name)));
  }
  if (!has_slot("slot_type = 'physical'")) return;
  if (stays_behind && !is_own) {
    session.log(formatted("The replication slot '{}' is no failover slot, so a promoted standby will lack it", name));
  } else if (replication.value("SHOW synchronized_standby_slots").empty()) {
    session.log(
        "synchronized_standby_slots is empty, so this stream can get ahead of a standby, and would stop if that were "
        "promoted");
  }
}

}  // namespace tablecast::connect::postgres
