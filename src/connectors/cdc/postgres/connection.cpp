#include "connectors/cdc/postgres/connection.h"

#include "base/limits.h"

namespace tablecast::connect::postgres {
namespace {

// A snapshot may take hours, and must fail rather than leave rows out. The server must notice a client that has
// vanished, as its session holds the claim on a slot.
constexpr auto feed_settings = R"(SET row_security = off; SET synchronous_commit = local;
  SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3;
  SELECT set_config(name, '0', false) FROM unnest(ARRAY['statement_timeout', 'transaction_timeout',
    'idle_session_timeout', 'idle_in_transaction_session_timeout']) AS name
  WHERE current_setting(name, true) IS NOT NULL; SET jit = off)";

// Some proxies give each client a session for as long as it stays. A pooler hands out its idle sessions either in turn,
// so that this client's changes, or the latest first, so that a second client gets the same.
bool shares_sessions(Client& client, const Session& session) {
  Client other(address_of(session.connection), session.stop);
  const std::string query = "SELECT pg_backend_pid()";
  const auto first = client.select(query);
  return client.select(query) != first || other.select(query) == first;
}

}  // namespace

FeedClient::FeedClient(const Session& session, Use use)
    : Client(address_of(session.connection), session.stop,
             formatted("tcp_user_timeout={} {}", limits::database_silence_seconds * 1'000,
                       use == Use::replication ? "replication=database" : "")) {
  if (use == Use::queries && is_proxied() && shares_sessions(*this, session)) refuse_pooled_capture();
  keep_session();
  execute(feed_settings);
  // A new slot waits for the transactions that are open, and holds nobody up meanwhile.
  if (use == Use::replication) execute("SET lock_timeout = 0");
}

std::string FeedClient::identity() {
  return value(R"(SELECT system_identifier || '.' || oid FROM pg_control_system(), pg_database
    WHERE datname = current_database())");
}

}  // namespace tablecast::connect::postgres
