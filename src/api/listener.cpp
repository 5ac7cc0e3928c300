#include "api/listener.h"

#include <thread>

#include <fcntl.h>
#define CPPHTTPLIB_LISTEN_BACKLOG 1024
#include <httplib.h>
#include <sodium.h>
#include <sys/stat.h>

#include "base/limits.h"
#include "base/log.h"
#include "base/text.h"

namespace tablecast::api {
namespace {

using Handled = httplib::Server::HandlerResponse;

bool bears(const httplib::Request& request, const std::string& token) {
  constexpr std::string_view scheme = "bearer ";
  const std::string header = request.get_header_value("Authorization");
  return header.size() == scheme.size() + token.size() && to_lower(header).starts_with(scheme) &&
         sodium_memcmp(header.data() + scheme.size(), token.data(), token.size()) == 0;
}

void send(Response response, httplib::Response& out) {
  out.status = response.status;
  if (!response.more) return out.set_content(std::move(response.body), response.content_type);
  const auto type = response.content_type;
  out.set_chunked_content_provider(
      type, [response = std::move(response)](std::size_t /*offset*/, httplib::DataSink& sink) mutable {
        try {
          const auto chunk = response.body.empty() ? response.more() : std::exchange(response.body, {});
          if (!chunk) sink.done();
          return !chunk || chunk->empty() || sink.write(chunk->data(), chunk->size());
        } catch (const std::exception& error) {
          log_error(formatted("A reply was cut off: {}", error.what()));
          return false;
        }
      });
}

// The unread body must not be taken for the next request.
Handled refuse(const Error& error, httplib::Response& out) {
  send(Response(error), out);
  out.set_header("Connection", "close");
  return Handled::Handled;
}

Error body_too_large() {
  return {Code::too_large, formatted("A request may hold {} MiB", limits::request_bytes / limits::mebibyte)};
}

Request translate(const httplib::Request& request) {
  return {.method = request.method,
          .path = request.path,
          .query = {request.params.begin(), request.params.end()},
          .is_abandoned = request.is_connection_closed};
}

}  // namespace

struct Listener::State {
  httplib::Server http;
  std::jthread thread;
};

Listener::Listener(std::optional<std::string> token) : state_(std::make_unique<State>()) {
  auto& http = state_->http;
  http.new_task_queue = [] { return new httplib::ThreadPool(4, limits::open_requests); };
  http.set_payload_max_length(limits::request_bytes);
  http.set_write_timeout(std::chrono::minutes(10));  // A person may be paging through rows.
  http.set_default_headers({{"X-Content-Type-Options", "nosniff"}, {"Cache-Control", "no-store"}});
  // The library's default, SO_REUSEPORT, would let two servers share a port and each other's requests.
  http.set_socket_options([](socket_t socket) {
    const int yes = 1;
    ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
  http.set_pre_routing_handler([token = std::move(token)](const httplib::Request& request, httplib::Response& out) {
    if (token && request.path != "/healthz" && !bears(request, *token)) {
      out.set_header("WWW-Authenticate", "Bearer");
      return refuse({Code::unauthenticated, "The bearer token is missing or wrong. Get one with: tablecast auth token"},
                    out);
    }
    if (request.get_header_value_u64("Content-Length") > limits::request_bytes) return refuse(body_too_large(), out);
    return Handled::Unhandled;
  });
  http.set_error_handler([](const httplib::Request& /*request*/, httplib::Response& out) {
    if (!out.body.empty()) return Handled::Unhandled;
    const int status = out.status;
    refuse(status == 413 ? body_too_large() : Error(Code::invalid, httplib::status_message(status)), out);
    out.status = status;
    return Handled::Handled;
  });
}

Listener::~Listener() { state_->http.stop(); }

void Listener::bind_socket(const Path& path) {
  // Through the folder's descriptor, as a socket's address holds only about a hundred bytes.
  const auto folder = open_file(path.parent_path(), O_PATH | O_DIRECTORY);
  std::filesystem::remove(path);
  // The file takes the mode that the socket has when it is bound.
  state_->http.set_socket_options([](socket_t socket) { ::fchmod(socket, 0600); });
  const bool is_bound = state_->http.set_address_family(AF_UNIX).bind_to_port(
      formatted("/proc/self/fd/{}/{}", folder.get(), path.filename().string()), 1);
  if (!is_bound) fail_with_errno("Cannot listen on " + path.string());
}

std::optional<int> Listener::bind_port(int port) {
  auto& http = state_->http.set_tcp_nodelay(true);
  if (port != 0) {
    if (http.bind_to_port("127.0.0.1", port)) return port;
    http.stop();  // After a failed bind the library refuses to try again, until it is stopped.
    return std::nullopt;
  }
  port = http.bind_to_any_port("127.0.0.1");
  return port > 0 ? std::optional(port) : std::nullopt;
}

void Listener::serve(std::shared_ptr<const Router> router) {
  const auto with_body = [router](const httplib::Request& in, httplib::Response& out,
                                  const httplib::ContentReader& read) {
    Request request = translate(in);
    const auto keep = [&](const char* bytes, std::size_t size) {
      return request.body.append(bytes, size).size() <= limits::request_bytes;
    };
    if (in.is_multipart_form_data()) {
      refuse({Code::invalid, "The body must be JSON"}, out);
    } else if (read(keep)) {
      send(router->handle(std::move(request)), out);
    }
  };
  const std::string any_path = ".*";
  auto& http = state_->http;
  http.Get(any_path, [router = std::move(router)](const httplib::Request& in, httplib::Response& out) {
    send(router->handle(translate(in)), out);
  });
  http.Post(any_path, with_body).Put(any_path, with_body).Patch(any_path, with_body).Delete(any_path, with_body);
  state_->thread = std::jthread([&http] { http.listen_after_bind(); });
  http.wait_until_ready();
}

}  // namespace tablecast::api
