// Outgoing HTTP, optionally signed for AWS. It follows no redirect, so a request goes only where it was sent.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "base/mutex.h"
#include "net/http/aws.h"

namespace tablecast::net {

struct AwsSigning {
  AwsCredentials credentials;
  std::string region;
  std::string service;
};

// How long an outside system may take to accept an event.
constexpr std::chrono::seconds delivery_time_limit{30};  // LIMIT

// Names are in lower case.
using Headers = std::map<std::string, std::string, std::less<>>;

struct HttpRequest {
  std::string method = "GET";
  std::string url;  // Already percent-encoded.
  Headers headers;
  std::string_view body;  // For PUT and POST.
  std::optional<AwsSigning> signing;
  // If set, it gets the body of a 2xx reply, piece by piece and of any size. It may throw.
  std::function<void(std::string_view)> receive;
  std::chrono::seconds time_limit{};  // For the whole exchange. Zero for none.
  bool is_sent_once = false;          // Otherwise curl sends it again if a kept connection closes with no reply.
  bool is_url_secret = false;         // Errors then name not even its host.
};

struct HttpReply {
  long status = 0;
  Headers headers;
  std::string body;
  std::chrono::seconds retry_after{};  // What its Retry-After header asks for, in either form.

  bool is_success() const { return status / 100 == 2; }
};

// Throws `invalid`, naming `field` and not the URL, unless a request can be sent to it.
void check_url(std::string_view field, const std::string& url);

// Keeps its connections open between requests. Safe from any thread.
class HttpClient {
 public:
  // Returns a reply of any status. Throws `unavailable` if none came, `invalid` if the address or the certificate is
  // bad, and `canceled` within about a second of `stop`.
  HttpReply send(const HttpRequest& request, const std::stop_token& stop) const;

 private:
  using Handle = std::unique_ptr<void, void (*)(void*)>;
  Handle take_handle() const;

  mutable Mutex mutex_;
  mutable std::vector<Handle> idle_ GUARDED_BY(mutex_);
};

}  // namespace tablecast::net
