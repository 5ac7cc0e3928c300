#include "db/postgres/client.h"

#include <algorithm>
#include <array>
#include <utility>

#include <poll.h>
#include <sys/socket.h>

#include "base/limits.h"
#include "base/text.h"
#include "db/abandoned_sessions.h"
#include "db/postgres/backend.h"

namespace tablecast::db::postgres {

namespace {

// The last two: a commit that is reported must survive a crash, and a statement must end when its client has gone.
std::string own_settings(bool is_local) {
  return formatted(R"(SET {0} standard_conforming_strings = on; SET {0} TimeZone = 'UTC'; SET {0} DateStyle = 'ISO';
    SET {0} IntervalStyle = 'postgres'; SET {0} extra_float_digits = 3; SET {0} lock_timeout = '{2}s';
    SET {0} client_encoding = 'UTF8';
    SELECT set_config('synchronous_commit', 'on', {1}) WHERE current_setting('synchronous_commit') = 'off';
    SELECT set_config('client_connection_check_interval', '1s', {1})
      WHERE current_setting('client_connection_check_interval', true) = '0' AND version() ILIKE '%linux%')",
                   is_local ? "LOCAL" : "SESSION", is_local, limits::database_lock_seconds);
}

// Hides, for one transaction, what other clients of a pooler have left in the session. First come those that would
// affect the rest, and last their temporary tables, which would hide real ones.
constexpr std::string_view role_defaults = R"(SET LOCAL statement_timeout TO DEFAULT; SET LOCAL search_path TO DEFAULT;
  SET LOCAL SESSION AUTHORIZATION DEFAULT; SET LOCAL role TO DEFAULT;
  SELECT set_config(name, NULL, true) FROM pg_catalog.pg_settings WHERE source = 'session'
    AND (context = 'user' OR context = 'superuser' AND current_setting('is_superuser') = 'on')
    AND name NOT IN ('application_name', 'client_encoding', 'temp_buffers', 'transaction_isolation',
      'transaction_read_only', 'transaction_deferrable');
  SELECT set_config('search_path', current_setting('search_path') || ', pg_temp', true)
    WHERE pg_my_temp_schema() <> 0 AND current_schema() IS NOT NULL)";

// PgBouncer has this one code for all that it refuses, from a wrong password to a server that is restarting.
constexpr std::string_view pooler_sqlstate = "08P01";

bool mentions(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return text.contains(word); });
}

bool is_passing(std::string_view sqlstate) {
  // Connections, rollbacks such as deadlocks, shortages, shutdowns, a lock timeout, a standby that was the primary a
  // moment ago, and a table that another subscriber has just created.
  constexpr auto classes = std::to_array<std::string_view>({"080", "40", "53", "57P", "55P03", "25006", "42P07"});
  return std::ranges::any_of(classes, [&](std::string_view start) { return sqlstate.starts_with(start); });
}

std::string connection_options(const ServerAddress& address) {
  // In the place of each file that libpq would look for in the home folder.
  const std::string no_file = "/dev/null/none";
  const auto* default_ca = address.tls == TlsMode::verify_full ? "system" : no_file.c_str();
  const std::vector<std::pair<std::string_view, std::string>> options{
      {"host", address.host},
      {"port", std::to_string(address.port)},
      {"dbname", address.database},
      {"user", address.user},
      {"password", address.password},
      {"passfile", no_file},
      {"sslmode", std::string(tls_modes.name(address.tls))},
      {"sslrootcert", address.ca_file.empty() ? default_ca : address.ca_file},
      {"sslcert", address.certificate_file.empty() ? no_file : address.certificate_file},
      {"sslkey", address.key_file.empty() ? no_file : address.key_file},
      {"sslcrl", no_file},
      {"sslpassword", " "},  // Without one, OpenSSL would ask on the terminal.
      {"gssencmode", "disable"},
      {"require_auth", "!gss,!sspi,!oauth"},
      {"client_encoding", "UTF8"},
      {"application_name", "tablecast"},
  };
  std::string text;
  for (const auto& [name, value] : options) {
    text += formatted("{}='{}' ", name, replace_all(replace_all(value, "\\", "\\\\"), "'", "\\'"));
  }
  return text;
}

constexpr std::string_view before_sqlstate = ":  ";

// A failed login has no result, only text: in verbose form, "... failed: FATAL:  28P01: message".
[[noreturn]] void throw_login_error(std::string_view report) {
  constexpr std::string_view after_address = "failed: ";
  auto line = split(report, "\n").front();
  if (const auto at = line.find(after_address); at != std::string_view::npos)
    line.remove_prefix(at + after_address.size());
  const bool is_setting = mentions(line, {"certificate", "password", "key", "authentication", "SSL was required"});
  if (const auto at = line.find(before_sqlstate); at != std::string_view::npos && line.size() > at + 10) {
    line.remove_prefix(at + before_sqlstate.size());
    const bool is_pooler_fault = line.starts_with(pooler_sqlstate) && !is_setting &&
                                 !mentions(line, {"no such", "not exist", "unsupported", "required", "rejected"});
    if (line.ends_with("unsupported startup parameter: replication")) refuse_pooled_capture();
    fail(is_passing(line.substr(0, 5)) || is_pooler_fault ? Code::unavailable : Code::invalid, "{}", line.substr(7));
  }
  fail(is_setting ? Code::invalid : Code::unavailable, "{}", line);
}

// A pooler must close a session that it gets back in the middle of a transaction, and log in again.
void roll_back_and_finish(PGconn* connection) {
  constexpr int patience_milliseconds = 250;
  const auto status = PQtransactionStatus(connection);
  if ((status == PQTRANS_INTRANS || status == PQTRANS_INERROR) && PQsendQuery(connection, "ROLLBACK") == 1) {
    pollfd reply{.fd = PQsocket(connection), .events = POLLIN};
    poll(&reply, 1, patience_milliseconds);
  }
  PQfinish(connection);
}

std::string_view field_of(const PGresult* result, char field) {
  const char* text = PQresultErrorField(result, field);
  return text ? text : "";
}

std::string message_of(const PGresult* result) {
  std::string message(field_of(result, PG_DIAG_MESSAGE_PRIMARY));
  for (const char field : {PG_DIAG_MESSAGE_DETAIL, PG_DIAG_MESSAGE_HINT}) {
    if (const auto more = field_of(result, field); !more.empty()) message += formatted(". {}", more);
  }
  // "COPY orders, line 3, column total". Each row is one line.
  constexpr std::string_view mark = ", line ";
  const auto context = split(field_of(result, PG_DIAG_CONTEXT), "\n").back();
  const auto at = context.find(mark);
  if (!context.starts_with("COPY ") || at == std::string_view::npos) return message;
  return formatted("Row {}: {}", split(context.substr(at + mark.size()), ":").front(), message);
}

TextRows rows_of(const PGresult* result) {
  TextRows rows(PQntuples(result));
  for (int row = 0; row < std::ssize(rows); ++row) {
    for (int i = 0; i < PQnfields(result); ++i) rows[row].emplace_back(PQgetvalue(result, row, i));
  }
  return rows;
}

// libpq reads these even when every option is given: PGSERVICE cannot be overridden at all.
[[gnu::constructor]] void forget_client_variables() { forget_variables({"PG"}); }

}  // namespace

ServerAddress address_of(const Connection& connection) {
  constexpr int default_port = 5432;
  return ServerAddress::parse(connection, {"postgresql", "postgres"}, default_port);
}

void refuse_pooled_capture() {
  fail(Code::invalid,
       "The address leads to a connection pooler, such as PgBouncer, and change capture needs a session of its own. "
       "Put PostgreSQL's own host and port in 'uri'");
}

Client::Client(const ServerAddress& address, std::stop_token stop, std::string_view more_options)
    : address_(address), stop_(std::move(stop)) {
  at_place(formatted("Cannot connect to PostgreSQL at {}", address.shown()),
           [&] { connect(connection_options(address).append(more_options)); });
  watch_.emplace(PQsocket(handle()), address_, stop_,
                 [this](const std::string& statement, const std::stop_token& done) {
                   return ask(address_, statement, done, is_proxied_);
                 });
  const auto backend = send("SET LOCAL statement_timeout = 0; " + backend_query());
  // A proxy makes up the process id that it gives at login.
  is_proxied_ = parse_integer(PQgetvalue(backend.get(), 0, 0)) != PQbackendPID(handle());
  if (!is_proxied_) watch_->identify(backend_statements(backend.get(), false));
  end_abandoned_sessions(address_, [&](const std::string& ending) { send(ending); });
  if (!is_proxied_) {
    send(own_settings(false));
    return;
  }
  handle_.get_deleter() = roll_back_and_finish;
  may_write_ = PQntuples(send(R"(SET LOCAL statement_timeout = 0; SELECT FROM pg_catalog.pg_settings
    WHERE name = 'default_transaction_read_only' AND reset_val = 'off' AND NOT pg_catalog.pg_is_in_recovery())")
                             .get()) == 1;
}

Client::~Client() {
  wait([&] { handle_.reset(); });
}

std::optional<TextRows> Client::ask(ServerAddress address, const std::string& statement, const std::stop_token& stop,
                                    bool may_change_pool) {
  const Deadline deadline(address.inquiry_time(), stop);
  Client second;
  second.stop_ = deadline.token();
  try {
    second.connect(connection_options(address));
    second.watch_.emplace(PQsocket(second.handle()), address, second.stop_);
    return rows_of(second.send(statement).get());
  } catch (const Error& error) {
    const bool is_refused = second.watch_ ? PQstatus(second.handle()) == CONNECTION_OK
                                          : std::string_view(PQerrorMessage(second.handle())).contains(before_sqlstate);
    if (is_refused || error.code() == Code::invalid) return TextRows();
  }
  if (!second.watch_ || !may_change_pool) return std::nullopt;
  // A pooler whose sessions are all busy lets a client in and keeps it waiting, just as when its server has hung. Each
  // database has a pool of its own, and shows the sessions of all.
  address.database = address.database == "postgres" ? "template1" : "postgres";
  return ask(std::move(address), statement, stop, false);
}

Result Client::send(const std::string& statement) {
  return checked(wait([&] { return PQexec(handle(), statement.c_str()); }));
}

void Client::keep_session() {
  if (!is_proxied_.exchange(false)) return;
  const auto backend = send(formatted("{}; {}", own_settings(false), backend_query()));
  watch_.value().identify(backend_statements(backend.get(), false));
}

bool Client::needs_transaction() const { return is_proxied_ && PQtransactionStatus(handle()) == PQTRANS_IDLE; }

Result Client::begin(const std::string& statement) {
  const bool writes = may_write_ && !statement.contains("READ ONLY");
  watch_.value().identify({});
  try {
    auto backend =
        send(formatted("{}; {} {}; {}; {}", statement, writes ? "SET LOCAL transaction_read_only = off;" : "",
                       role_defaults, own_settings(true), backend_query()));
    watch_.value().identify(backend_statements(backend.get(), true));
    return backend;
  } catch (const SqlError& error) {
    // As when the pooler's server has become a standby since this client logged in.
    throw SqlError(Code::unavailable, error.cause(), error.what());
  }
}

void Client::in_one_session(const std::function<void()>& work) {
  if (!needs_transaction()) return work();
  begin("BEGIN ISOLATION LEVEL READ COMMITTED");
  try {
    work();
  } catch (...) {
    // No later statement may run in this transaction, which nobody would commit. The rest of a result is not worth
    // reading.
    if (PQtransactionStatus(handle()) == PQTRANS_ACTIVE) shutdown(PQsocket(handle()), SHUT_RDWR);
    PQclear(wait([&] { return PQexec(handle(), "ROLLBACK"); }));
    throw;
  }
  send("COMMIT");
}

Result Client::execute(const std::string& statement) {
  if (needs_transaction() && statement.starts_with("BEGIN")) return begin(statement);
  Result result(nullptr, PQclear);
  in_one_session([&] { result = send(statement); });
  return result;
}

void Client::connect(const std::string& options) {
  handle_.reset(PQconnectStart(options.c_str()));
  PQsetErrorVerbosity(handle(), PQERRORS_VERBOSE);
  PQsetNoticeProcessor(handle(), [](void* /*state*/, const char* /*notice*/) {}, nullptr);
  const ConnectWait login(stop_);
  for (auto step = PGRES_POLLING_WRITING; step != PGRES_POLLING_OK; step = PQconnectPoll(handle())) {
    if (PQstatus(handle()) == CONNECTION_BAD) throw_login_error(PQerrorMessage(handle()));
    login.until_ready(PQsocket(handle()), step == PGRES_POLLING_WRITING);
  }
}

Result Client::checked(PGresult* result) const {
  Result owned(result, PQclear);
  const auto status = PQresultStatus(result);
  if (status != PGRES_FATAL_ERROR && status != PGRES_BAD_RESPONSE) return owned;
  throw_if_cut_off();
  const auto sqlstate = field_of(result, PG_DIAG_SQLSTATE);
  if (sqlstate.empty()) throw_connection_error();
  auto cause = SqlError::Cause::other;
  if (sqlstate == "23505") cause = SqlError::Cause::duplicate_key;
  if (sqlstate == "42501") cause = SqlError::Cause::denied;
  // Two sessions that create one table clash in the catalog.
  const bool lost_race = sqlstate == "23505" && field_of(result, PG_DIAG_SCHEMA_NAME) == "pg_catalog";
  // The session has been ended, as for a timeout while it was idle, or a pooler has none to give.
  const bool is_cut_off = field_of(result, PG_DIAG_SEVERITY_NONLOCALIZED) == "FATAL" ||
                          (sqlstate == pooler_sqlstate && field_of(result, PG_DIAG_SOURCE_FILE).empty());
  throw SqlError(is_passing(sqlstate) || lost_race || is_cut_off ? Code::unavailable : Code::invalid, cause,
                 message_of(result));
}

TextRows Client::select(const std::string& query) { return rows_of(execute(query).get()); }

Result Client::next_result() {
  PGresult* result = wait([&] { return PQgetResult(handle()); });
  return result ? checked(result) : Result(nullptr, PQclear);
}

void Client::throw_if_cut_off() const {
  connect::throw_if_stopped(stop_);
  if (const auto verdict = watch_ ? watch_->verdict() : std::nullopt) {
    throw SqlError(Code::unavailable, SqlError::Cause::other, "PostgreSQL " + *verdict);
  }
}

void Client::throw_connection_error() const {
  throw_if_cut_off();
  throw SqlError(Code::unavailable, SqlError::Cause::other,
                 formatted("Lost the connection to PostgreSQL: {}", split(PQerrorMessage(handle()), "\n").front()));
}

}  // namespace tablecast::db::postgres
