#include "connectors/warehouse/bigquery/upload.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/limits.h"
#include "base/retry.h"
#include "base/text.h"

namespace tablecast::connect::bigquery {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t chunk_bytes = 8 * limits::mebibyte;  // Must be a multiple of 256 KiB.
constexpr int most_faults = 5;                             // LIMIT
constexpr int most_sessions = 3;                           // LIMIT
constexpr long incomplete = 308;

// From "Range: bytes=0-42", which is absent while nothing has arrived.
std::size_t bytes_received(const net::HttpReply& reply) {
  const auto range = reply.headers.find("range");
  return range == reply.headers.end() ? 0 : parse_integer(split(range->second, "-").back()).value_or(-1) + 1;
}

// Only the query is taken from the reply, so that the token and the rows go to no host but the connection's.
std::string session_url(const std::string& url, const net::HttpReply& reply) {
  const auto location = reply.headers.find("location");
  if (location == reply.headers.end() || !location->second.contains('?')) {
    fail(Code::invalid, "BigQuery gave no address to upload to. Check 'endpoint'");
  }
  return url + location->second.substr(location->second.find('?'));
}

net::HttpReply send_chunks(net::RestClient& rest, const std::string& session, std::string_view bytes,
                           const std::stop_token& stop) {
  const auto put = [&](const std::string& range, std::string_view chunk) {
    const net::Headers headers{{"content-type", "application/octet-stream"},
                               {"content-range", formatted("bytes {}/{}", range, bytes.size())}};
    return rest.send({.method = "PUT", .url = session, .headers = headers, .body = chunk}, stop,
                     {.is_safe = chunk.empty()});
  };
  Retry retry({.first = 100ms, .longest = 10s, .growth = 1.5, .tries = most_faults}, stop);
  for (std::size_t sent = 0;;) {
    const auto chunk = bytes.substr(sent, chunk_bytes);
    net::HttpReply reply;
    std::string trouble = "it keeps none of what is sent";
    try {
      reply = put(chunk.empty() ? "*" : formatted("{}-{}", sent, sent + chunk.size() - 1), chunk);
    } catch (const Error& error) {
      if (!error.is_passing()) throw;
      trouble = error.what();
      reply = put("*", {});
    }
    if (reply.status != incomplete) return reply;
    const auto received = std::min(bytes_received(reply), bytes.size());
    if (received <= std::exchange(sent, received) && !retry.wait()) {
      fail(Code::unavailable, "An upload to BigQuery is stuck: {}", trouble);
    }
  }
}

}  // namespace

net::HttpReply upload(net::RestClient& rest, const std::string& url, const std::string& job, std::string_view bytes,
                      const std::stop_token& stop) {
  const net::Headers headers{{"x-upload-content-type", "application/octet-stream"},
                             {"x-upload-content-length", std::to_string(bytes.size())}};
  for (int sessions = 0; sessions < most_sessions; ++sessions) {
    auto reply =
        rest.send({.method = "POST", .url = url + "?uploadType=resumable", .headers = headers, .body = job}, stop);
    if (!reply.is_success()) return reply;
    reply = send_chunks(rest, session_url(url, reply), bytes, stop);
    // A forgotten session is begun again. If it had started its job, the job's id is then refused as taken.
    const bool is_forgotten = reply.status == 404 || reply.status == 410;
    if (!is_forgotten) return reply;
  }
  fail(Code::unavailable, "BigQuery forgot an upload {} times", most_sessions);
}

}  // namespace tablecast::connect::bigquery
