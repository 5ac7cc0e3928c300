#include "db/mysql/client.h"

#include <algorithm>
#include <array>
#include <string_view>

#include <dlfcn.h>
#include <errmsg.h>
#include <mysql.h>
#include <mysqld_error.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <sys/socket.h>

#include "base/format.h"
#include "base/ids.h"
#include "base/limits.h"
#include "db/abandoned_sessions.h"
#include "db/server_address.h"

namespace tablecast::db::mysql {

namespace {

// The client library's own checks are lax: it trusts any certificate from a loopback address, cannot check the
// authority without the name, and cannot require TLS without checking. So the modes are enforced here.

// How MARIADB_TLS begins. Its header, ma_tls.h, includes another that the library does not install.
struct TlsState {
  void* data;
  void* transport;
  SSL* ssl;
};

std::string certificate_problem(SSL* tls, const char* host, TlsMode mode) {
  if (mode == TlsMode::require) return "";
  X509* certificate = SSL_get0_peer_certificate(tls);
  if (!certificate) return "the server has no certificate";
  if (const auto result = SSL_get_verify_result(tls); result != X509_V_OK) {
    return formatted("the server's certificate is not trusted: {}", X509_verify_cert_error_string(result));
  }
  if (mode == TlsMode::verify_ca || X509_check_ip_asc(certificate, host, 0) == 1 ||
      X509_check_host(certificate, host, 0, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS, nullptr) == 1) {
    return "";
  }
  return formatted("the server's certificate does not match the host name {}", host);
}

// Runs after the handshake, and before the password is sent.
template <TlsMode Mode>
int verify(TlsState* tls, unsigned /*flags*/) {
  auto* handle = static_cast<MYSQL*>(SSL_get_app_data(tls->ssl));
  const auto problem = certificate_problem(tls->ssl, handle->host, Mode);
  NET& state = handle->net;
  state.tls_verify_status = problem.empty() ? MARIADB_TLS_VERIFY_OK : MARIADB_TLS_VERIFY_ERROR;
  state.last_errno = problem.empty() ? 0 : CR_SSL_CONNECTION_ERROR;
  state.last_error[problem.copy(state.last_error, sizeof state.last_error - 1)] = '\0';
  return problem.empty() ? 0 : 1;
}

void set_tls_options(MYSQL* handle, const ServerAddress& address) {
  const my_bool wanted = address.tls != TlsMode::disable ? 1 : 0;
  const my_bool required = address.tls >= TlsMode::require ? 1 : 0;
  mysql_options(handle, MYSQL_OPT_SSL_ENFORCE, &wanted);
  mysql_options(handle, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &required);
  const auto set_file = [&](mysql_option option, const std::string& path) {
    if (!path.empty()) mysql_options(handle, option, path.c_str());
  };
  set_file(MYSQL_OPT_SSL_CA, address.ca_file);
  set_file(MYSQL_OPT_SSL_CERT, address.certificate_file);
  set_file(MYSQL_OPT_SSL_KEY, address.key_file);
  // Without a passphrase, OpenSSL would ask for one on the terminal.
  if (!address.key_file.empty()) mysql_options(handle, MARIADB_OPT_TLS_PASSPHRASE, "");

  auto* callback = verify<TlsMode::require>;
  if (address.tls == TlsMode::verify_ca) callback = verify<TlsMode::verify_ca>;
  if (address.tls == TlsMode::verify_full) callback = verify<TlsMode::verify_full>;
  mysql_optionsv(handle, MARIADB_OPT_TLS_VERIFICATION_CALLBACK, callback);
}

// Whether the message of a failed handshake blames the network rather than the settings.
bool is_lost_tls_connection(std::string_view message) {
  return message.contains("eof") || message.contains("reset") || message.contains("Broken pipe");
}

// MySQL's own, which MariaDB's headers lack or give another meaning.
constexpr unsigned server_offline_mode = 3032;
constexpr unsigned rollback_during_commit = 3101;  // A conflict in a replication group.
constexpr unsigned session_was_killed = 3169;
constexpr unsigned client_interaction_timeout = 4031;
constexpr unsigned proxysql_connect_timeout = 9001;

constexpr auto passing_errors = std::to_array<unsigned>({
    CR_CONNECTION_ERROR,
    CR_CONN_HOST_ERROR,
    CR_UNKNOWN_HOST,
    CR_SERVER_GONE_ERROR,
    CR_SERVER_LOST,
    CR_SERVER_LOST_EXTENDED,
    CR_ERR_NET_READ,
    CR_ERR_NET_WRITE,
    ER_CON_COUNT_ERROR,
    ER_TOO_MANY_USER_CONNECTIONS,
    ER_USER_LIMIT_REACHED,
    ER_SERVER_SHUTDOWN,
    ER_LOCK_WAIT_TIMEOUT,
    ER_LOCK_DEADLOCK,
    ER_QUERY_INTERRUPTED,
    ER_CONNECTION_KILLED,
    ER_NET_READ_ERROR,
    ER_NET_READ_INTERRUPTED,
    ER_NET_ERROR_ON_WRITE,
    ER_NET_WRITE_INTERRUPTED,
    ER_ERROR_DURING_COMMIT,
    ER_TABLE_DEF_CHANGED,
    ER_OPTION_PREVENTS_STATEMENT,
    ER_TABLE_EXISTS_ERROR,  // Another subscriber has just created it.
    ER_READ_ONLY_MODE,      // As on Aurora during a failover.
    ER_INNODB_READ_ONLY,
    ER_UNKNOWN_COM_ERROR,  // A Galera node that is not ready.
    ER_CHECKREAD,          // MariaDB's conflict with a snapshot.
    ER_ABORTING_CONNECTION,
    ER_CANT_CREATE_THREAD,
    ER_OUT_OF_RESOURCES,
    ER_DISK_FULL,
    ER_TOO_MANY_CONCURRENT_TRXS,
    ER_NEED_REPREPARE,
    server_offline_mode,
    rollback_during_commit,
    session_was_killed,
    client_interaction_timeout,
    proxysql_connect_timeout,
});

// Of the server's own modes, only the two that change what a user's query means are kept.
constexpr std::string_view session_settings = R"(SET NAMES utf8mb4,
  sql_mode = CONCAT_WS(',', 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION',
    IF(FIND_IN_SET('ANSI_QUOTES', @@sql_mode), 'ANSI_QUOTES', NULL),
    IF(FIND_IN_SET('PIPES_AS_CONCAT', @@sql_mode), 'PIPES_AS_CONCAT', NULL)),
  time_zone = '+00:00', autocommit = 1, completion_type = 0, sql_safe_updates = 0, sql_notes = 1,
  sql_select_limit = 18446744073709551615, sql_quote_show_create = 1, default_tmp_storage_engine = InnoDB,
  innodb_lock_wait_timeout = {0}, lock_wait_timeout = {0})";

constexpr std::string_view server_name = "HEX(CONCAT_WS(':', @@hostname, @@port, @@server_id))";

// From a lock's name, the server's, and what that was for the session. An account sees its own sessions. One that
// sends its log has heartbeats, so nothing excuses its silence.
constexpr std::string_view session_inquiry = R"(SELECT COALESCE(
  (SELECT IF(command = 'Sleep' OR command LIKE 'Binlog Dump%' OR state IN
      ('Reading from net', 'Writing to net', 'Receiving from client', 'Sending to client'), 'stalled', 'working')
    FROM information_schema.processlist WHERE id = IS_USED_LOCK({0})),
  IF(IS_USED_LOCK({0}) IS NULL AND {1} = {2}, 'stalled', 'unknown')))";

// Whether the last error is the server's own word. Before TLS has begun, the library wraps that in one of its own.
bool is_refusal(MYSQL* handle) {
  const unsigned number = mysql_errno(handle);
  const bool is_clients =
      (number >= CR_MIN_ERROR && number <= CR_MAX_ERROR) || (number >= CER_MIN_ERROR && number <= CER_MAX_ERROR);
  return (number != 0 && !is_clients) || std::string_view(mysql_error(handle)).contains("error packet");
}

// The login methods are libraries beside the client's, wherever that was installed.
std::string plugin_folder() {
  Dl_info library{};
  if (dladdr(mysql_get_client_info(), &library) == 0) fail(Code::internal, "The MySQL client library was not found");
  return Path(library.dli_fname).parent_path() / "plugin";
}

void set_options(MYSQL* handle, const ServerAddress& address) {
  // The rest would prompt on the terminal, use the server's Kerberos identity, or send the password in the clear.
  std::string logins = "mysql_native_password,caching_sha2_password,sha256_password,client_ed25519,parsec";
  if (address.tls >= TlsMode::require) logins += ",mysql_clear_password";
  const unsigned tcp = MYSQL_PROTOCOL_TCP;
  const unsigned on = 1;
  const std::size_t stack_bytes = limits::mebibyte;
  mysql_options(handle, MYSQL_OPT_PROTOCOL, &tcp);
  mysql_options(handle, MYSQL_OPT_LOCAL_INFILE, &on);
  mysql_options(handle, MYSQL_OPT_NONBLOCK, &stack_bytes);
  mysql_options(handle, MYSQL_SET_CHARSET_NAME, "utf8mb4");
  mysql_options(handle, MYSQL_PLUGIN_DIR, plugin_folder().c_str());
  mysql_options(handle, MARIADB_OPT_RESTRICTED_AUTH, logins.c_str());
  mysql_options4(handle, MYSQL_OPT_CONNECT_ATTR_ADD, "program_name", "tablecast");
  set_tls_options(handle, address);
}

// The client library reads these even when every option is given.
[[gnu::constructor]] void forget_client_variables() { forget_variables({"MYSQL_", "MARIADB_", "LIBMYSQL_"}); }

}  // namespace

ServerAddress address_of(const Connection& connection) {
  return ServerAddress::parse(connection, {"mysql", "mariadb"}, MARIADB_PORT);
}

Client::Client(ServerAddress address, std::stop_token stop) : address_(std::move(address)), stop_(std::move(stop)) {
  open([this](const std::string& statement, const std::stop_token& done) { return ask(address_, statement, done); });
  identify();
  end_abandoned_sessions(address_, [&](const std::string& ending) { execute(ending); });
}

Client::~Client() {
  wait([&] { handle_.reset(); });
}

// A named lock marks the session. Its number would not do: a proxy may make that up, and a restart reuses it.
void Client::identify() {
  const auto lock = literal("tablecast_" + random_id());
  SessionStatements session{.inquiry = "SELECT 'unknown'"};
  try {
    const auto server = select(formatted("SELECT {}, GET_LOCK({}, 0)", server_name, lock)).at(0).at(0);
    session = {.inquiry = formatted(session_inquiry, lock, server_name, literal(server)),
               .ending = formatted("KILL IS_USED_LOCK({})", lock)};
  } catch (const SqlError& error) {
    if (error.is_passing()) throw;  // Otherwise it has no named locks, as in some clusters.
  }
  watch_.value().identify(std::move(session));
}

std::optional<TextRows> Client::ask(const ServerAddress& address, const std::string& statement,
                                    const std::stop_token& stop) {
  const Deadline deadline(address.inquiry_time(), stop);
  Client second;
  second.address_ = address;
  second.stop_ = deadline.token();
  try {
    second.open({});
    return second.select(statement);
  } catch (const Error& error) {
    if (error.code() == Code::invalid || !second.handle_ || is_refusal(second.handle())) return TextRows();
    return std::nullopt;
  }
}

void Client::open(SecondConnection second) {
  static const bool initialized = mysql_library_init(0, nullptr, nullptr) == 0;
  if (initialized) handle_.reset(mysql_init(nullptr));
  if (!handle_) fail(Code::unavailable, "The MySQL client could not start");
  set_options(handle(), address_);
  install_upload_handler();
  at_place(formatted("Cannot connect to MySQL at {}", address_.shown()), [&] { connect(); });
  watch_.emplace(mysql_get_socket(handle()), address_, stop_, std::move(second));
}

void Client::connect() {
  const ConnectWait login(stop_);
  MYSQL* connected = nullptr;
  int waits_for = mysql_real_connect_start(
      &connected, handle(), address_.host.c_str(), address_.user.c_str(), address_.password.c_str(),
      address_.database.empty() ? nullptr : address_.database.c_str(), address_.port, nullptr, CLIENT_LOCAL_FILES);
  std::exception_ptr failure;
  while (waits_for != 0) {
    const bool to_write = (waits_for & MYSQL_WAIT_WRITE) != 0;
    try {
      if (!failure) login.until_ready(mysql_get_socket(handle()), to_write);
    } catch (const Error&) {
      // The suspended call must run to its end to free what it holds.
      failure = std::current_exception();
    }
    const int ready = to_write ? MYSQL_WAIT_WRITE : MYSQL_WAIT_READ;
    waits_for = mysql_real_connect_cont(&connected, handle(), failure ? MYSQL_WAIT_TIMEOUT : ready);
  }
  if (failure) std::rethrow_exception(failure);
  if (connected) return;
  if (mysql_errno(handle()) == CR_SSL_CONNECTION_ERROR && !is_lost_tls_connection(mysql_error(handle()))) {
    fail(Code::invalid, "{}", mysql_error(handle()));
  }
  throw_last_error();
}

void Client::install_upload_handler() {
  const auto start = [](void** state, const char* /*file*/, void* client) {
    *state = client;
    return static_cast<Client*>(client)->upload_ ? 0 : 1;
  };
  const auto read = [](void* state, char* buffer, unsigned size) {
    auto& client = *static_cast<Client*>(state);
    try {
      return static_cast<int>(client.watch_.value().aside([&] { return (*client.upload_)({buffer, size}); }));
    } catch (...) {
      client.upload_failure_ = std::current_exception();
      return -1;
    }
  };
  const auto close = [](void* /*state*/) {};
  const auto explain = [](void* /*state*/, char* message, unsigned size) {
    message[std::string_view("Tablecast serves no files to a database server").copy(message, size - 1)] = '\0';
    return CR_UNKNOWN_ERROR;
  };
  mysql_set_local_infile_handler(handle(), start, read, close, explain, this);
}

void Client::set_up_session() {
  execute(formatted(session_settings, limits::database_lock_seconds));
  execute("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ");
}

std::string Client::summary() {
  const auto version = select("SELECT VERSION()").at(0).at(0);
  return formatted("Connected to {} {} at {} as {}, {} TLS", version.contains("MariaDB") ? "MariaDB" : "MySQL", version,
                   address_.shown(), address_.user, mysql_get_ssl_cipher(handle()) ? "with" : "without");
}

std::int64_t Client::execute(std::string_view statement) {
  if (wait([&] { return mysql_real_query(handle(), statement.data(), statement.size()); }) != 0) throw_last_error();
  return static_cast<std::int64_t>(mysql_affected_rows(handle()));
}

TextRows Client::select(std::string_view query) {
  execute(query);
  if (mysql_field_count(handle()) == 0) return {};
  const auto store = [&] { return mysql_store_result(handle()); };
  const std::unique_ptr<MYSQL_RES, void (*)(MYSQL_RES*)> result(wait(store), mysql_free_result);
  if (!result) throw_last_error();
  TextRows rows;
  while (const auto* fields = mysql_fetch_row(result.get())) {
    const auto* sizes = mysql_fetch_lengths(result.get());
    auto& row = rows.emplace_back(mysql_num_fields(result.get()));
    for (std::size_t i = 0; i < row.size(); ++i) row[i].assign(fields[i] ? fields[i] : "", sizes[i]);
  }
  // A CALL ends with a status of its own.
  while (mysql_more_results(handle()) != 0) {
    if (wait([&] { return mysql_next_result(handle()); }) > 0) throw_last_error();
    mysql_free_result(wait(store));
  }
  return rows;
}

void Client::load_data(std::string_view statement, const Upload& upload) {
  upload_ = &upload;
  const int status = wait([&] { return mysql_real_query(handle(), statement.data(), statement.size()); });
  upload_ = nullptr;
  if (upload_failure_) std::rethrow_exception(std::exchange(upload_failure_, nullptr));
  if (status != 0) throw_last_error();
}

void Client::abandon() { shutdown(mysql_get_socket(handle()), SHUT_RDWR); }

void Client::throw_last_error() const { throw_error(mysql_errno(handle()), mysql_error(handle())); }

void Client::throw_error(unsigned number, const std::string& message) const {
  connect::throw_if_stopped(stop_);
  auto cause = SqlError::Cause::other;
  if (const auto verdict = watch_ ? watch_->verdict() : std::nullopt)
    throw SqlError(Code::unavailable, cause, "MySQL " + *verdict);
  if (number == ER_DUP_ENTRY) cause = SqlError::Cause::duplicate_key;
  if (number == ER_TABLEACCESS_DENIED_ERROR) cause = SqlError::Cause::denied;
  if (number == ER_UNKNOWN_COLLATION && message.contains("utf8mb4_0900_bin")) {
    throw SqlError(Code::invalid, cause,
                   message +
                       ". A text key that compares byte for byte needs MySQL 8.0.17 or later. Upgrade the server, or "
                       "create the table yourself");
  }
  const bool is_passing = std::ranges::contains(passing_errors, number) || number == CR_SSL_CONNECTION_ERROR;
  throw SqlError(is_passing ? Code::unavailable : Code::invalid, cause, message);
}

void end_on_server(const Client& client) {
  const Deadline deadline(std::chrono::seconds(1));
  // If this fails, the session has ended already, or will when it next writes to its socket.
  Client::ask(client.address(), formatted("KILL {}", mysql_thread_id(client.handle())), deadline.token());
}

void append_literal(std::string& out, std::string_view text) {
  out += '\'';
  for (const char c : text) {
    if (c == '\'' || c == '\\' || c == '\0') out += '\\';
    out += c == '\0' ? '0' : c;
  }
  out += '\'';
}

std::string literal(std::string_view text) {
  std::string out;
  append_literal(out, text);
  return out;
}

}  // namespace tablecast::db::mysql
