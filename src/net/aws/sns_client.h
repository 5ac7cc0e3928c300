// Publishes to one Amazon SNS topic.
#pragma once

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "net/http/http_client.h"

namespace tablecast::net {

constexpr std::size_t sns_batch_messages = 10;

// Throws `invalid` unless `arn` is a topic's.
std::string sns_region(std::string_view arn);

struct SnsMessage {
  std::string body;
  std::vector<std::pair<std::string, std::string>> attributes;  // No value is empty.
  std::string group;                                            // These two are for FIFO topics only.
  std::string deduplication_id;

  // As SNS counts it against its limits.
  std::size_t bytes() const;
};

struct SnsOutcome {
  enum class Kind { published, too_large, invalid, failed };
  Kind kind = Kind::published;
  std::string reason;
};

class SnsClient {
 public:
  // `endpoint` is empty for AWS.
  SnsClient(std::string arn, std::string endpoint);

  // One request, and one outcome for each message. Throws `unavailable` if the request as a whole failed for a reason
  // other than its size.
  std::vector<SnsOutcome> publish(std::span<const SnsMessage> messages, const AwsCredentials& credentials,
                                  const std::stop_token& stop) const;

 private:
  std::string arn_;
  std::string endpoint_;
  HttpClient http_;
};

}  // namespace tablecast::net
