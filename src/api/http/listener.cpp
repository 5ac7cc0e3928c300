#include "api/http/listener.h"

#include <functional>
#include <limits>
#include <thread>

#include <fcntl.h>
#define CPPHTTPLIB_LISTEN_BACKLOG 4096
#define CPPHTTPLIB_OPENSSL_SUPPORT
#include <httplib.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "api/http/connection_threads.h"
#include "base/encoding.h"
#include "base/limits.h"
#include "base/log.h"
#include "base/text.h"

namespace tablecast::api {
namespace {

using Handled = httplib::Server::HandlerResponse;

// Most descriptors are left for runs. Under the common limit of 1,024, the port still has room for more connections
// than event streams and long polls may hold.
std::size_t most_connections(bool is_local) {
  rlimit files{};
  if (::getrlimit(RLIMIT_NOFILE, &files) != 0) fail_with_errno("Reading the limit on open files");
  return std::clamp<std::size_t>(files.rlim_cur / 8 * (is_local ? 1 : 3), 1, limits::open_requests);
}

// Runs the library's task on the thread that accepts, where it only hands the socket to our threads.
class Queue : public httplib::TaskQueue {
 public:
  explicit Queue(ConnectionThreads& threads) : threads_(threads) {}
  bool enqueue(std::function<void()> hand_over) override {
    hand_over();
    return true;
  }
  void shutdown() override { threads_.finish(); }

 private:
  ConnectionThreads& threads_;
};

// The library's server, with or without TLS. Its own loop over a connection's requests shows neither the socket nor
// when it is idle.
template <typename Library>
class Server final : public Library {
 public:
  template <typename... Arguments>
  explicit Server(ConnectionThreads& threads, const Arguments&... arguments)
      : Library(arguments...), threads_(threads) {}

 private:
  bool process_and_close_socket(socket_t socket) override {
    threads_.serve(Descriptor(socket), [this](ConnectionThreads::Connection& connection) { converse(connection); });
    return true;
  }

  void converse(ConnectionThreads::Connection& connection) {
    namespace detail = httplib::detail;
    namespace tls = httplib::tls;
    const int socket = connection.socket();
    std::string remote;
    std::string local;
    int remote_port = 0;
    int local_port = 0;
    detail::get_remote_ip_and_port(socket, remote, remote_port);
    detail::get_local_ip_and_port(socket, local, local_port);
    const auto exchange = [&](httplib::Stream& stream, bool is_last, bool& is_closed) {
      const bool is_sound = this->process_request(stream, remote, remote_port, local, local_port, is_last, is_closed,
                                                  [&](httplib::Request& /*head*/) { connection.set_busy(); });
      connection.set_idle();
      return is_sound;
    };
    if constexpr (std::is_same_v<Library, httplib::SSLServer>) {
      const std::unique_ptr<void, void (*)(tls::session_t)> session(tls::create_session(this->tls_context(), socket),
                                                                    tls::free_session);
      if (!session || !tls::accept_nonblocking(session.get(), socket, this->read_timeout_sec_, 0, nullptr)) return;
      connection.set_idle();
      const bool is_sound = detail::process_server_socket_ssl(
          this->svr_sock_, session.get(), socket, this->keep_alive_max_count_, this->keep_alive_timeout_sec_,
          this->read_timeout_sec_, 0, this->write_timeout_sec_, 0, exchange);
      tls::shutdown(session.get(), is_sound);
    } else {
      detail::process_server_socket(this->svr_sock_, socket, this->keep_alive_max_count_, this->keep_alive_timeout_sec_,
                                    this->read_timeout_sec_, 0, this->write_timeout_sec_, 0, exchange);
    }
  }

  ConnectionThreads& threads_;
};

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
Handled refuse(Response response, httplib::Response& out) {
  send(std::move(response), out);
  out.set_header("Connection", "close");
  return Handled::Handled;
}

Handled refuse(const Error& error, httplib::Response& out) { return refuse(Response(error), out); }

std::string_view path_of(const httplib::Request& request) {
  return std::string_view(request.target).substr(0, request.target.find('?'));
}

std::size_t body_limit(const httplib::Request& request) {
  return percent_decode(path_of(request)).starts_with("/data/") ? limits::data_request_bytes : limits::request_bytes;
}

Error body_too_large(const httplib::Request& request) {
  return {Code::too_large, formatted("A request may hold {} MiB", body_limit(request) / limits::mebibyte)};
}

// Gives a body to the refusals that the library makes on its own.
Handled explain(const httplib::Request& request, httplib::Response& out) {
  if (!out.body.empty()) return Handled::Unhandled;
  const int status = out.status;
  if (status == httplib::PayloadTooLarge_413) {
    refuse(body_too_large(request), out);
  } else if (status == httplib::UriTooLong_414) {
    refuse(Error(Code::too_large, formatted("A URL may hold {} bytes", CPPHTTPLIB_REQUEST_URI_MAX_LENGTH)), out);
  } else {
    refuse(Error(Code::invalid, httplib::status_message(status)), out);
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

// Given neither header, the library would read the next request as the rest of this one's body.
void state_absent_body(const httplib::Request& request) {
  if (request.has_header("Content-Length") || request.has_header("Transfer-Encoding")) return;
  const_cast<httplib::Request&>(request).set_header("Content-Length", "0");
}

// The library ends a connection after any error, though a 404 or a 409 is an everyday answer.
void keep_alive_if_offered(const httplib::Request& /*request*/, httplib::Response& out) {
  const auto [first, last] = out.headers.equal_range("Connection");
  if (std::none_of(first, last, [](const auto& header) { return header.second == "keep-alive"; })) return;
  out.headers.erase(first, last);
}

std::unique_ptr<httplib::Server> make_server(const Transport& transport, ConnectionThreads& threads) {
  if (!transport.certificate) return std::make_unique<Server<httplib::Server>>(threads);
  const auto certificate = transport.certificate->string();
  const auto key = transport.key.value().string();
  std::string fault = "Cannot start TLS";
  auto server = std::make_unique<Server<httplib::SSLServer>>(threads, [&](httplib::tls::ctx_t handle) {
    auto* context = static_cast<SSL_CTX*>(handle);
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
    // OpenSSL would ask the terminal for an encrypted key's password.
    SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return 0; });
    fault = formatted("Cannot read a PEM certificate from {}", certificate);
    if (SSL_CTX_use_certificate_chain_file(context, certificate.c_str()) != 1) return false;
    fault = formatted("Cannot read the certificate's own key, as PEM with no password, from {}", key);
    return SSL_CTX_use_PrivateKey_file(context, key.c_str(), SSL_FILETYPE_PEM) == 1 &&
           SSL_CTX_check_private_key(context) == 1;
  });
  if (!server->is_valid()) throw Error(Code::invalid, fault);
  return server;
}

// Only the last entry is the proxy's own word.
std::string forwarded_address(const Request& request) {
  constexpr std::size_t longest = 64;
  const auto chain = request.header("X-Forwarded-For").value_or(request.address);
  return std::string(trim(split(chain, ",").back()).substr(0, longest));
}

}  // namespace

struct Listener::State {
  Request translate(const httplib::Request& in, std::string body) const {
    Request request{.method = in.method,
                    .path = std::string(path_of(in)),
                    .query = {in.params.begin(), in.params.end()},
                    .headers = {in.headers.begin(), in.headers.end()},
                    .body = std::move(body),
                    .is_abandoned = in.is_connection_closed,
                    .address = is_local ? "socket" : in.remote_addr,
                    .is_local = is_local};
    if (is_behind_proxy) request.address = forwarded_address(request);
    return request;
  }

  // Refuses what can be refused before the body is read. A small one is read first, which spares a second look.
  Handled screen(const httplib::Request& in, httplib::Response& out) const {
    const auto length = in.get_header_value_u64("Content-Length");
    if (in.has_header("Transfer-Encoding") && to_lower(in.get_header_value("Transfer-Encoding")) != "chunked") {
      return refuse(Error(Code::invalid, "The only Transfer-Encoding is chunked"), out);
    }
    // The library itself would read all that comes with these methods.
    const bool is_unbounded = in.has_header("Transfer-Encoding") && in.method != "POST" && in.method != "PUT" &&
                              in.method != "PATCH" && in.method != "DELETE";
    if (length > Router::anonymous_body_bytes || is_unbounded) {
      if (auto refusal = router->screen(translate(in, ""))) return refuse(std::move(*refusal), out);
    }
    return length > body_limit(in) ? refuse(body_too_large(in), out) : Handled::Unhandled;
  }

  void answer(const httplib::Request& in, std::string body, httplib::Response& out) const {
    send(router->handle(translate(in, std::move(body))), out);
    if (in.version != "HTTP/1.1" || to_lower(in.get_header_value("Connection")) == "close") return;
    // A connection keeps its thread, so it makes way when others wait for one.
    out.set_header("Connection", threads.is_crowded() ? "close" : "keep-alive");
  }

  void read_and_answer(const httplib::Request& in, httplib::Response& out, const httplib::ContentReader& read) const {
    std::string body;
    std::optional<Response> refusal;
    const std::size_t limit = body_limit(in);
    const auto take = [&](const char* bytes, std::size_t size) {
      const bool was_small = body.size() <= Router::anonymous_body_bytes;
      body.append(bytes, size);
      if (was_small && body.size() > Router::anonymous_body_bytes) refusal = router->screen(translate(in, ""));
      if (!refusal && body.size() > limit) refusal.emplace(body_too_large(in));
      return !refusal;
    };
    if (in.is_multipart_form_data()) {
      refuse(Error(Code::invalid, "The body must be JSON"), out);
    } else if (read(take)) {
      answer(in, std::move(body), out);
    } else if (refusal) {
      refuse(std::move(*refusal), out);
    }
  }

  bool is_local = false;
  bool is_behind_proxy = false;
  std::shared_ptr<const Router> router;
  ConnectionThreads threads;
  std::unique_ptr<httplib::Server> http;
  std::jthread thread;
};

Listener::Listener(const Transport& transport) : state_(std::make_unique<State>()) {
  state_->is_behind_proxy = transport.is_behind_proxy;
  state_->http = make_server(transport, state_->threads);
  auto& http = *state_->http;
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
  http.set_expect_100_continue_handler([&state = *state_](const httplib::Request& in, httplib::Response& out) -> int {
    return state.screen(in, out) == Handled::Handled ? out.status : httplib::Continue_100;
  });
  http.set_pre_routing_handler([&state = *state_](const httplib::Request& in, httplib::Response& out) {
    bypass_library_routing(in);
    state_absent_body(in);
    return state.screen(in, out);
  });
  http.set_error_handler(httplib::Server::HandlerWithResponse(explain));
  http.set_post_routing_handler(keep_alive_if_offered);
}

Listener::~Listener() { state_->http->stop(); }

void Listener::bind_socket(const Path& path) {
  // Through the folder's descriptor, as a socket's address holds only about a hundred bytes.
  const auto folder = open_file(path.parent_path(), O_PATH | O_DIRECTORY);
  std::filesystem::remove(path);
  state_->is_local = true;
  // The file takes the mode that the socket has when it is bound.
  state_->http->set_socket_options([](socket_t socket) { ::fchmod(socket, 0600); });
  const bool is_bound = state_->http->set_address_family(AF_UNIX).bind_to_port(
      formatted("/proc/self/fd/{}/{}", folder.get(), path.filename().string()), 1);
  if (!is_bound) fail_with_errno("Cannot listen on " + path.string());
}

std::optional<int> Listener::bind_port(const std::string& address, int port) {
  auto& http = state_->http->set_tcp_nodelay(true);
  if (port != 0) {
    if (http.bind_to_port(address, port)) return port;
    http.stop();  // After a failed bind the library refuses to try again, until it is stopped.
    return std::nullopt;
  }
  port = http.bind_to_any_port(address);
  return port > 0 ? std::optional(port) : std::nullopt;
}

void Listener::serve(std::shared_ptr<const Router> router) {
  state_->router = std::move(router);
  state_->threads.set_most(most_connections(state_->is_local));
  const State& state = *state_;
  const auto with_body = [&state](const httplib::Request& in, httplib::Response& out,
                                  const httplib::ContentReader& read) { state.read_and_answer(in, out, read); };
  auto& http = *state_->http;
  const auto without_body = [&state](const httplib::Request& in, httplib::Response& out) { state.answer(in, "", out); };
  http.Get("/", without_body).Options("/", without_body);
  http.Post("/", with_body).Put("/", with_body).Patch("/", with_body).Delete("/", with_body);
  state_->thread = std::jthread([&http] { http.listen_after_bind(); });
  http.wait_until_ready();
}

}  // namespace tablecast::api
