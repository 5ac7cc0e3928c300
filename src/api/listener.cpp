#include "api/listener.h"

#include <limits>
#include <thread>

#include <fcntl.h>
#define CPPHTTPLIB_LISTEN_BACKLOG 1024
#include <httplib.h>
#include <sodium.h>
#include <sys/stat.h>

#include "api/connection_threads.h"
#include "base/encoding.h"
#include "base/limits.h"
#include "base/log.h"
#include "base/text.h"

namespace tablecast::api {
namespace {

using Handled = httplib::Server::HandlerResponse;

// Hands the library's connections to our threads.
class Queue : public httplib::TaskQueue {
 public:
  explicit Queue(ConnectionThreads& threads) : threads_(threads) {}
  bool enqueue(std::function<void()> connection) override { return threads_.serve(std::move(connection)); }
  void shutdown() override { threads_.finish(); }

 private:
  ConnectionThreads& threads_;
};

bool bears(const httplib::Request& request, const std::string& token) {
  constexpr std::string_view scheme = "bearer ";
  const std::string header = request.get_header_value("Authorization");
  return header.size() == scheme.size() + token.size() && to_lower(header).starts_with(scheme) &&
         sodium_memcmp(header.data() + scheme.size(), token.data(), token.size()) == 0;
}

void send(Response response, httplib::Response& out) {
  out.status = response.status;
  for (const auto& [name, value] : response.headers) out.set_header(name, value);
  if (response.status == httplib::NoContent_204) return;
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

std::string_view path_of(const httplib::Request& request) {
  return std::string_view(request.target).substr(0, request.target.find('?'));
}

std::size_t body_limit(const httplib::Request& request) {
  return percent_decode(path_of(request)).starts_with("/data/") ? limits::data_request_bytes : limits::request_bytes;
}

Error body_too_large(const httplib::Request& request) {
  return {Code::too_large, formatted("A request may hold {} MiB", body_limit(request) / limits::mebibyte)};
}

// Refuses what can be refused before the body is read.
Handled screen(const httplib::Request& request, const std::optional<std::string>& token, httplib::Response& out) {
  if (token && path_of(request) != "/healthz" && !bears(request, *token)) {
    out.set_header("WWW-Authenticate", "Bearer");
    return refuse({Code::unauthenticated, "The bearer token is missing or wrong. Get one with: tablecast auth token"},
                  out);
  }
  if (request.get_header_value_u64("Content-Length") > body_limit(request)) return refuse(body_too_large(request), out);
  return Handled::Unhandled;
}

// Gives a body to the refusals that the library makes on its own.
Handled explain(const httplib::Request& request, httplib::Response& out) {
  if (!out.body.empty()) return Handled::Unhandled;
  const int status = out.status;
  if (status == httplib::PayloadTooLarge_413) {
    refuse(body_too_large(request), out);
  } else if (status == httplib::UriTooLong_414) {
    refuse({Code::too_large, formatted("A URL may hold {} bytes", CPPHTTPLIB_REQUEST_URI_MAX_LENGTH)}, out);
  } else {
    refuse({Code::invalid, httplib::status_message(status)}, out);
  }
  out.status = status;
  return Handled::Handled;
}

// The library would run a regular expression over the path, which is slow and stops at a line break, and would judge
// a Range header after the work is done. The request that it shows as const is a plain variable of its own.
void bypass_library_routing(const httplib::Request& request) {
  auto& own = const_cast<httplib::Request&>(request);
  own.path = "/";
  own.ranges.clear();
}

// The library ends a connection after any error, though a 404 or a 409 is an everyday answer.
void keep_alive_if_offered(const httplib::Request& /*request*/, httplib::Response& out) {
  const auto [first, last] = out.headers.equal_range("Connection");
  if (std::none_of(first, last, [](const auto& header) { return header.second == "keep-alive"; })) return;
  out.headers.erase(first, last);
}

Request translate(const httplib::Request& request, std::string body) {
  return {.method = request.method,
          .path = std::string(path_of(request)),
          .query = {request.params.begin(), request.params.end()},
          .headers = {request.headers.begin(), request.headers.end()},
          .body = std::move(body),
          .is_abandoned = request.is_connection_closed};
}

}  // namespace

struct Listener::State {
  ConnectionThreads threads{limits::open_requests};
  httplib::Server http;
  std::jthread thread;
};

Listener::Listener(std::optional<std::string> token) : state_(std::make_unique<State>()) {
  auto& http = state_->http;
  http.new_task_queue = [&threads = state_->threads] { return new Queue(threads); };
  http.set_keep_alive_max_count(std::numeric_limits<std::int32_t>::max());
  http.set_payload_max_length(limits::request_bytes);
  http.set_write_timeout(std::chrono::minutes(10));  // A person may be paging through rows.
  http.set_default_headers({{"X-Content-Type-Options", "nosniff"}, {"Cache-Control", "no-store"}});
  // The library's default, SO_REUSEPORT, would let two servers share a port and each other's requests.
  http.set_socket_options([](socket_t socket) {
    const int yes = 1;
    ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
  http.set_expect_100_continue_handler([token](const httplib::Request& request, httplib::Response& out) -> int {
    return screen(request, token, out) == Handled::Handled ? out.status : httplib::Continue_100;
  });
  http.set_pre_routing_handler([token = std::move(token)](const httplib::Request& request, httplib::Response& out) {
    bypass_library_routing(request);
    return screen(request, token, out);
  });
  http.set_error_handler(httplib::Server::HandlerWithResponse(explain));
  http.set_post_routing_handler(keep_alive_if_offered);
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
  const auto answer = [router = std::move(router), &threads = state_->threads](
                          const httplib::Request& in, std::string body, httplib::Response& out) {
    send(router->handle(translate(in, std::move(body))), out);
    if (in.version != "HTTP/1.1" || to_lower(in.get_header_value("Connection")) == "close") return;
    // A connection keeps its thread, so it makes way when others wait for one.
    out.set_header("Connection", threads.is_crowded() ? "close" : "keep-alive");
  };
  const auto with_body = [answer](const httplib::Request& in, httplib::Response& out,
                                  const httplib::ContentReader& read) {
    std::string body;
    const std::size_t limit = body_limit(in);
    if (in.is_multipart_form_data()) {
      refuse({Code::invalid, "The body must be JSON"}, out);
    } else if (read([&](const char* bytes, std::size_t size) { return body.append(bytes, size).size() <= limit; })) {
      answer(in, std::move(body), out);
    } else if (body.size() > limit) {
      refuse(body_too_large(in), out);
    }
  };
  auto& http = state_->http;
  http.Get("/", [answer](const httplib::Request& in, httplib::Response& out) { answer(in, "", out); });
  http.Post("/", with_body).Put("/", with_body).Patch("/", with_body).Delete("/", with_body);
  state_->thread = std::jthread([&http] { http.listen_after_bind(); });
  http.wait_until_ready();
}

}  // namespace tablecast::api
