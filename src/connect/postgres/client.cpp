#include "connect/postgres/client.h"

#include <algorithm>
#include <array>

#include "base/limits.h"
#include "base/text.h"

namespace tablecast::connect::postgres {

using namespace sql;

namespace {

// The last two: a commit that is reported must survive a crash, and a statement must end when its client has gone.
constexpr std::string_view session_settings = R"(SET standard_conforming_strings = on; SET TimeZone = 'UTC';
  SET DateStyle = 'ISO'; SET IntervalStyle = 'postgres'; SET extra_float_digits = 3; SET lock_timeout = '{}s';
  SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
  SELECT set_config('client_connection_check_interval', '1s', false)
    WHERE current_setting('client_connection_check_interval', true) = '0' AND version() ILIKE '%linux%')";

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

// A failed login has no result, only text: in verbose form, "... failed: FATAL:  28P01: message".
[[noreturn]] void throw_login_error(std::string_view report) {
  constexpr std::string_view before_sqlstate = ":  ";
  constexpr std::string_view after_address = "failed: ";
  auto line = split(report, "\n").front();
  if (const auto at = line.find(after_address); at != std::string_view::npos)
    line.remove_prefix(at + after_address.size());
  if (const auto at = line.find(before_sqlstate); at != std::string_view::npos && line.size() > at + 10) {
    line.remove_prefix(at + before_sqlstate.size());
    fail(is_passing(line.substr(0, 5)) ? Code::unavailable : Code::invalid, "{}", line.substr(7));
  }
  const bool is_setting = line.contains("certificate") || line.contains("password") || line.contains("key") ||
                          line.contains("authentication") || line.contains("SSL was required");
  fail(is_setting ? Code::invalid : Code::unavailable, "{}", line);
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

}  // namespace

ServerAddress address_of(const Connection& connection) {
  constexpr int default_port = 5432;
  return ServerAddress::parse(connection, {"postgresql", "postgres"}, default_port);
}

Client::Client(const ServerAddress& address, std::stop_token stop, std::string_view more_options)
    : stop_(std::move(stop)) {
  at_place(formatted("Cannot connect to PostgreSQL at {}", address.shown()),
           [&] { connect(connection_options(address).append(more_options)); });
  watch_.emplace(PQsocket(handle()), stop_);
  execute(formatted(session_settings, limits::database_lock_seconds));
}

void Client::connect(const std::string& options) {
  handle_.reset(PQconnectStart(options.c_str()));
  PQsetErrorVerbosity(handle(), PQERRORS_VERBOSE);
  PQsetNoticeProcessor(handle(), [](void* /*state*/, const char* /*notice*/) {}, nullptr);
  const ConnectWait wait(stop_);
  for (auto step = PGRES_POLLING_WRITING; step != PGRES_POLLING_OK; step = PQconnectPoll(handle())) {
    if (PQstatus(handle()) == CONNECTION_BAD) throw_login_error(PQerrorMessage(handle()));
    wait.until_ready(PQsocket(handle()), step == PGRES_POLLING_WRITING);
  }
}

Result Client::checked(PGresult* result) const {
  Result owned(result, PQclear);
  const auto status = PQresultStatus(result);
  if (status != PGRES_FATAL_ERROR && status != PGRES_BAD_RESPONSE) return owned;
  throw_if_stopped(stop_);
  const auto sqlstate = field_of(result, PG_DIAG_SQLSTATE);
  if (sqlstate.empty()) throw_connection_error();
  auto cause = SqlError::Cause::other;
  if (sqlstate == "23505") cause = SqlError::Cause::duplicate_key;
  if (sqlstate == "42501") cause = SqlError::Cause::denied;
  // Two sessions that create one table clash in the catalog.
  const bool lost_race = sqlstate == "23505" && field_of(result, PG_DIAG_SCHEMA_NAME) == "pg_catalog";
  throw SqlError(is_passing(sqlstate) || lost_race ? Code::unavailable : Code::invalid, cause, message_of(result));
}

TextRows Client::select(const std::string& query) {
  const auto result = execute(query);
  TextRows rows(PQntuples(result.get()));
  for (int row = 0; row < std::ssize(rows); ++row) {
    for (int i = 0; i < PQnfields(result.get()); ++i) rows[row].emplace_back(PQgetvalue(result.get(), row, i));
  }
  return rows;
}

Result Client::next_result() {
  PGresult* result = PQgetResult(handle());
  return result ? checked(result) : Result(nullptr, PQclear);
}

void Client::throw_connection_error() const {
  throw_if_stopped(stop_);
  throw SqlError(Code::unavailable, SqlError::Cause::other,
                 formatted("Lost the connection to PostgreSQL: {}", split(PQerrorMessage(handle()), "\n").front()));
}

}  // namespace tablecast::connect::postgres
