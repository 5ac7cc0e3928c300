// CloudEvents in structured mode, so that the signature of Standard Webhooks covers the attributes too.
#include <sodium.h>

#include "base/encoding.h"
#include "base/format.h"
#include "base/text.h"
#include "events/cloud_event.h"
#include "events/receiver.h"
#include "net/http/http_client.h"

namespace tablecast::events {
namespace {

using Kind = Verdict::Kind;

std::string signature(const std::string& key, const std::string& content) {
  const auto bytes = [](const std::string& text) { return reinterpret_cast<const unsigned char*>(text.data()); };
  std::string code(crypto_auth_hmacsha256_BYTES, '\0');
  crypto_auth_hmacsha256_state state;
  crypto_auth_hmacsha256_init(&state, bytes(key), key.size());
  crypto_auth_hmacsha256_update(&state, bytes(content), content.size());
  crypto_auth_hmacsha256_final(&state, reinterpret_cast<unsigned char*>(code.data()));
  return "v1," + to_base64(code);
}

// Any other status is about the address, the login or the receiver's health, and would be the same for every event.
Kind kind_of(const net::HttpReply& reply) {
  switch (reply.status) {
    case 400:
    case 422: return Kind::refused;
    case 413: return Kind::too_large;
    case 410: return Kind::gone;
    default: return reply.is_success() ? Kind::accepted : Kind::failed;
  }
}

class WebhookReceiver : public Receiver {
 public:
  explicit WebhookReceiver(Webhook webhook) : webhook_(std::move(webhook)) {}

  std::vector<Verdict> send(std::span<const StoredEvent> events, const std::stop_token& stop) override {
    const StoredEvent& event = events.front();
    const auto body = cloud_event_text(event);
    const auto time = std::to_string(std::chrono::floor<std::chrono::seconds>(now()).time_since_epoch().count());
    net::HttpRequest request{.method = "POST",
                             .url = webhook_.url,
                             .headers = {{"content-type", "application/cloudevents+json; charset=utf-8"},
                                         {"webhook-id", event.id},
                                         {"webhook-timestamp", time}},
                             .body = body,
                             .receive = [](std::string_view /*unwanted*/) {},
                             .time_limit = net::delivery_time_limit,
                             .is_url_secret = true};
    request.headers.insert(webhook_.headers.begin(), webhook_.headers.end());
    std::vector<std::string> signatures;
    for (const auto& key : webhook_.keys) signatures.push_back(signature(key, event.id + "." + time + "." + body));
    if (!signatures.empty()) request.headers["webhook-signature"] = join(signatures, " ");

    const auto reply = http_.send(request, stop);
    // The reply's body is left out of the reason, as error pages often quote the URL.
    const auto* remark = reply.status / 100 == 3 ? ", and redirects are not followed" : "";
    return {
        {kind_of(reply), formatted("The webhook answered HTTP status {}{}", reply.status, remark), reply.retry_after}};
  }

 private:
  Webhook webhook_;
  net::HttpClient http_;
};

}  // namespace

std::unique_ptr<Receiver> open_receiver(const Webhook& webhook) { return std::make_unique<WebhookReceiver>(webhook); }

}  // namespace tablecast::events
