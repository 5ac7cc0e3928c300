// The client library's own checks are lax: it trusts any certificate from a loopback address, cannot check the
// authority without the name, and cannot require TLS without checking. So the modes are enforced here.
#pragma once

#include <string_view>

#include <mysql.h>

#include "db/server_address.h"

namespace tablecast::connect::mysql {

void set_tls_options(MYSQL* handle, const sql::ServerAddress& address);

// Whether the message of a failed handshake blames the network rather than the settings.
bool is_lost_tls_connection(std::string_view message);

}  // namespace tablecast::connect::mysql
