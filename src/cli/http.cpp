#include "cli/http.h"

#include <chrono>

#include <fcntl.h>
#include <sys/un.h>

#include "base/error.h"

// A lost server is an error to report, while a closed standard output should still end the program quietly.
#define CPPHTTPLIB_SEND_FLAGS MSG_NOSIGNAL
#include <httplib.h>

namespace tablecast::cli {
namespace {

constexpr std::chrono::seconds connect_timeout{10};
// Applying a large project imports every file before the first byte of the reply.
constexpr std::chrono::hours reply_timeout{1};

std::optional<HttpReply> exchange(httplib::Client& client, const HttpRequest& request) {
  client.set_path_encode(false);
  client.set_connection_timeout(connect_timeout);
  client.set_read_timeout(reply_timeout);
  client.set_write_timeout(reply_timeout);

  HttpReply reply;
  httplib::Request sent;
  sent.method = request.method;
  sent.path = request.target;
  sent.body = request.json;
  if (!sent.body.empty()) sent.set_header("Content-Type", "application/json");
  sent.response_handler = [&](const httplib::Response& response) {
    reply.status = response.status;
    return true;
  };
  std::exception_ptr sink_failure;
  sent.content_receiver = [&](const char* bytes, std::size_t size, std::size_t, std::size_t) {
    try {
      if (request.sink && reply.is_success()) {
        request.sink({bytes, size});
      } else {
        reply.body.append(bytes, size);
      }
    } catch (const std::exception&) {
      sink_failure = std::current_exception();
    }
    return !sink_failure;
  };

  httplib::Response response;
  auto error = httplib::Error::Success;
  const bool completed = client.send(sent, response, error);
  if (sink_failure) std::rethrow_exception(sink_failure);
  if (completed) return reply;
  if (error == httplib::Error::Connection || error == httplib::Error::ConnectionTimeout) return std::nullopt;
  fail(Code::unavailable, "The connection to the server was lost {}",
       reply.status == 0 ? "before it answered" : "midway, so its answer is incomplete");
}

std::optional<HttpReply> send_to(const UnixSocket& socket, const HttpRequest& request) {
  Path address = socket.path;
  Descriptor folder;
  if (address.native().size() >= sizeof(sockaddr_un::sun_path)) {
    folder = Descriptor(::open(address.parent_path().c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (!folder) return std::nullopt;
    address = formatted("/proc/self/fd/{}", folder.get()) / address.filename();
  }
  httplib::Client client(address.string(), 80);
  client.set_address_family(AF_UNIX);
  client.set_default_headers({{"Host", "localhost"}});
  return exchange(client, request);
}

std::optional<HttpReply> send_to(const TcpServer& server, const HttpRequest& request) {
  httplib::Client client(server.url);
  if (!client.is_valid()) fail(Code::invalid, "'{}' is not a server's address", server.url);
  client.set_tcp_nodelay(true);
  client.set_bearer_token_auth(server.token);
  return exchange(client, request);
}

}  // namespace

std::optional<HttpReply> send_request(const Endpoint& endpoint, const HttpRequest& request) {
  return std::visit([&](const auto& place) { return send_to(place, request); }, endpoint);
}

}  // namespace tablecast::cli
