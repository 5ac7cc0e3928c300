#include "cli/client/http.h"

#include <chrono>

#include <fcntl.h>
#include <sys/un.h>

#include "base/error.h"

// A lost server is an error to report, while a closed standard output should still end the program quietly.
#define CPPHTTPLIB_SEND_FLAGS MSG_NOSIGNAL
#include <httplib.h>

namespace tablecast::cli {
namespace {

std::optional<HttpReply> exchange(httplib::Client& client, const HttpRequest& request) {
  client.set_path_encode(false);
  client.set_connection_timeout(Reception::connect_timeout);
  client.set_read_timeout(Reception::reply_timeout);
  client.set_write_timeout(Reception::reply_timeout);

  Reception reception{request};
  httplib::Request sent;
  sent.method = request.method;
  sent.path = request.target;
  sent.body = request.json;
  if (!sent.body.empty()) sent.set_header("Content-Type", "application/json");
  sent.response_handler = [&](const httplib::Response& response) {
    reception.reply.status = response.status;
    reception.reply.is_server_paused = response.has_header(paused_header);
    return true;
  };
  sent.content_receiver = [&](const char* bytes, std::size_t size, std::size_t, std::size_t) {
    return reception.take({bytes, size});
  };

  httplib::Response response;
  auto error = httplib::Error::Success;
  const bool is_complete = client.send(sent, response, error);
  return reception.finish(error != httplib::Error::Connection && error != httplib::Error::ConnectionTimeout,
                          is_complete);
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
  if (server.url.starts_with("https:")) return send_over_tls(server, request);
  httplib::Client client(server.url);
  if (!client.is_valid()) fail(Code::invalid, "'{}' is not a server's address", server.url);
  client.set_tcp_nodelay(true);
  client.set_bearer_token_auth(server.token);
  return exchange(client, request);
}

}  // namespace

bool Reception::take(std::string_view bytes) {
  try {
    if (request.sink && reply.is_success()) {
      request.sink(bytes);
    } else {
      reply.body.append(bytes);
    }
  } catch (const std::exception&) {
    sink_failure = std::current_exception();
  }
  return !sink_failure;
}

std::optional<HttpReply> Reception::finish(bool has_connected, bool is_complete) {
  if (sink_failure) std::rethrow_exception(sink_failure);
  if (is_complete) return std::move(reply);
  if (!has_connected) return std::nullopt;
  fail(Code::unavailable, "The connection to the server was lost {}",
       reply.status == 0 ? "before it answered" : "midway, so its answer is incomplete");
}

std::optional<HttpReply> send_request(const Endpoint& endpoint, const HttpRequest& request) {
  return std::visit([&](const auto& place) { return send_to(place, request); }, endpoint);
}

}  // namespace tablecast::cli
