// One HTTP request on a connection of its own, never through a proxy.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "base/files.h"

namespace tablecast::cli {

struct UnixSocket {
  Path path;  // Of any length.
};

struct TcpServer {
  std::string url;  // "http://host:port"
  std::string token;
};

using Endpoint = std::variant<UnixSocket, TcpServer>;
using ByteSink = std::function<void(std::string_view)>;

struct HttpRequest {
  std::string method;
  std::string target;  // Already percent-encoded.
  std::string json;
  ByteSink sink;  // If set, takes the body of a successful reply as it arrives. It may throw.
};

struct HttpReply {
  int status = 0;
  std::string body;

  bool is_success() const { return status / 100 == 2; }
};

// Gives nothing if no connection could be made, so nothing was sent. Throws `unavailable` if it broke later.
std::optional<HttpReply> send_request(const Endpoint& endpoint, const HttpRequest& request);

}  // namespace tablecast::cli
