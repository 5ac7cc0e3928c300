#include "cli/client/client.h"

#include <nlohmann/json.hpp>

#include "base/encoding.h"
#include "base/error.h"
#include "base/limits.h"
#include "cli/client/local_server.h"
#include "cli/exit.h"
#include "cli/output/terminal.h"

namespace tablecast::cli {
namespace {

std::string accepted_body(HttpReply reply) {
  if (reply.is_success()) return std::move(reply.body);
  const Json refusal = is_valid_json(reply.body) ? parse_json(reply.body, {.bounds_depth = false}) : Json();
  if (!refusal.contains("code") || !refusal.contains("message")) {
    fail(Code::unavailable, "The answer, HTTP status {}, is not a Tablecast server's", reply.status);
  }
  const JsonObject fields(refusal);
  const Code code = parse_code(fields.text("code"));
  const auto message = fields.text("message");
  const auto* advice = "\nLog in with tablecast login, or pass --server with a token in --token or TABLECAST_TOKEN";
  throw Error(code, message + (code == Code::unauthenticated && message.contains("bearer token") ? advice : ""));
}

Json parse_reply(std::string_view body) {
  return at_place("The server's answer", [&] { return parse_json(body); });
}

}  // namespace

Route Route::operator/(std::string_view name) const {
  if (name.empty() || name.contains('/') || name == "." || name == "..") fail_usage("'{}' is not a name", name);
  Route longer = *this;
  longer.path_ += "/" + percent_encode(name);
  return longer;
}

Route Route::with(std::string_view parameter, const std::optional<std::string>& value) const {
  Route longer = *this;
  if (value) longer.query_ += formatted("{}{}={}", query_.empty() ? '?' : '&', parameter, percent_encode(*value));
  return longer;
}

Json Client::get(const Route& route) { return send("GET", route); }

Json Client::send(std::string_view method, const Route& route) {
  return parse_reply(call({std::string(method), route.target()}));
}

Json Client::send(std::string_view method, const Route& route, const Json& body) {
  const HttpRequest request{std::string(method), route.target(), to_text(body)};
  if (request.json.size() > limits::request_bytes) {
    fail(Code::too_large, "The request would be over the limit of {} MiB", limits::request_bytes / limits::mebibyte);
  }
  return parse_reply(call(request));
}

void Client::stream(const Route& route, const ByteSink& sink, const std::string& json) {
  call({json.empty() ? "GET" : "POST", route.target(), json, sink});
}

std::optional<Json> Client::get_if_running(const Route& route) {
  auto reply = send_request(endpoint(), {"GET", route.target()});
  if (!reply) return std::nullopt;
  return std::make_optional<Json>(parse_reply(take(std::move(*reply))));
}

Endpoint Client::endpoint() const { return remote_ ? Endpoint(*remote_) : UnixSocket{local_home().socket()}; }

std::string Client::take(HttpReply reply) {
  if (reply.is_server_paused && !std::exchange(has_told_of_pause_, true)) {
    print_note(
        "The server is paused, as its data folder is a restored backup or a copy. Subscribers wait, and streams, "
        "schedules, outside topics and outside datasets are off.\n"
        "Once the original has stopped for good, run: tablecast server resume" +
        (remote_ ? " --server " + shell_quoted(remote_->url) : ""));
  }
  return accepted_body(std::move(reply));
}

std::string Client::call(const HttpRequest& request) {
  auto reply = send_request(endpoint(), request);
  if (std::exchange(may_start_, false) && !reply && !remote_) {
    start_local_server(local_home());
    reply = send_request(endpoint(), request);
  }
  if (reply) return take(std::move(*reply));
  if (remote_) fail(Code::unavailable, "No server answers at {}", remote_->url);
  fail(Code::unavailable, "The server has stopped. See {}", local_home().log().string());
}

}  // namespace tablecast::cli
