// Finds the certificate authorities that this machine trusts, for every outgoing TLS connection.
#pragma once

namespace tablecast::net {

// The system's file of trusted certificates, or null. The path built into a library is wrong once it has moved.
const char* certificate_bundle();

}  // namespace tablecast::net
