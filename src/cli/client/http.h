// One HTTP request on a connection of its own, never through a proxy.
#pragma once

#include <chrono>
#include <exception>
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
  std::string url;  // "http://host:port" or "https://host:port"
  std::string token;
  Path authority;  // The certificates to trust in place of the system's, or empty.
};

using Endpoint = std::variant<UnixSocket, TcpServer>;
using ByteSink = std::function<void(std::string_view)>;

struct HttpRequest {
  std::string method;
  std::string target;  // Already percent-encoded.
  std::string json;
  ByteSink sink;  // If set, takes the body of a successful reply as it arrives. It may throw.
};

constexpr const char* paused_header = "Tablecast-Paused";

struct HttpReply {
  int status = 0;
  std::string body;
  bool is_server_paused = false;

  bool is_success() const { return status / 100 == 2; }
};

// Takes a reply as it arrives, from a library that exceptions must not pass through.
struct Reception {
  static constexpr std::chrono::seconds connect_timeout{10};
  // Applying a large project imports every file before the first byte of the reply.
  static constexpr std::chrono::seconds reply_timeout{3600};

  bool take(std::string_view bytes);  // False to stop.
  std::optional<HttpReply> finish(bool has_connected, bool is_complete);

  const HttpRequest& request;
  HttpReply reply;
  std::exception_ptr sink_failure;
};

// Gives nothing if no connection could be made, so nothing was sent. Throws `unavailable` if it broke later.
std::optional<HttpReply> send_request(const Endpoint& endpoint, const HttpRequest& request);
// The same, for an https URL. Throws `invalid` if the server's certificate does not prove its name.
std::optional<HttpReply> send_over_tls(const TcpServer& server, const HttpRequest& request);

}  // namespace tablecast::cli
