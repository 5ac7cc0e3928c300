// What the clients of AWS services share: addresses, form requests and XML replies.
#pragma once

#include <string>
#include <string_view>

#include "base/xml.h"
#include "net/http/http_client.h"

namespace tablecast::net {

// Throws `invalid` unless it is empty or a plain HTTP address.
void check_endpoint(std::string_view field, std::string_view endpoint, std::string_view example);
std::string aws_host(std::string_view service, std::string_view region);

void parse_aws_xml(std::string_view body, XmlEvents events);
// Empty if there is no such element, or the body is not XML, as a proxy's may not be.
std::string xml_text(std::string_view body, std::string_view element);

// A request in the "query" protocol.
class AwsForm {
 public:
  void add(std::string_view name, std::string_view value);
  // To AWS itself if `endpoint` is empty.
  HttpReply post(const HttpClient& http, std::string_view endpoint, const AwsSigning& signing,
                 const std::stop_token& stop) const;

 private:
  std::string text_;
};

// One line, with nothing of `credentials` in it.
std::string describe_aws_error(std::string_view code, std::string_view message, const AwsCredentials& credentials);
std::string describe_aws_error(const HttpReply& reply, const AwsCredentials& credentials);

}  // namespace tablecast::net
