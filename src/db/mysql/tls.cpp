#include "db/mysql/tls.h"

#include <errmsg.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "base/format.h"

namespace tablecast::connect::mysql {
namespace {

using sql::TlsMode;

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

}  // namespace

void set_tls_options(MYSQL* handle, const sql::ServerAddress& address) {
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

bool is_lost_tls_connection(std::string_view message) {
  return message.contains("eof") || message.contains("reset") || message.contains("Broken pipe");
}

}  // namespace tablecast::connect::mysql
