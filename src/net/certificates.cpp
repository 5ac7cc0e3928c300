#include "net/certificates.h"

#include <array>
#include <cstdlib>

#include <unistd.h>

namespace tablecast::net {

const char* certificate_bundle() {
  for (const char* path :
       std::to_array<const char*>({std::getenv("SSL_CERT_FILE"), "/etc/ssl/certs/ca-certificates.crt",
                                   "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"})) {
    if (path != nullptr && ::access(path, R_OK) == 0) return path;
  }
  return nullptr;
}

}  // namespace tablecast::net
