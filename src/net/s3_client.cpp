#include "net/s3_client.h"

#include <algorithm>
#include <thread>

#include <curl/curl.h>
#include <fcntl.h>

#include "base/encoding.h"
#include "base/error.h"
#include "base/limits.h"
#include "base/log.h"
#include "base/text.h"
#include "net/aws_protocol.h"

namespace tablecast::net {
namespace {

constexpr auto label_header = "x-amz-meta-tablecast-upload";

std::string header_of(const HttpReply& reply, std::string_view name) {
  const auto found = reply.headers.find(name);
  return found == reply.headers.end() ? "" : found->second;
}

std::string required(std::string value, std::string_view what) {
  if (value.empty()) fail(Code::invalid, "The reply has no {}. Is the endpoint an S3 server?", what);
  return value;
}

bool is_busy(const HttpReply& reply) {
  return (reply.status >= 500 && reply.status != 501) || reply.status == 429 || reply.status == 408;
}

S3Page parse_page(const HttpReply& reply) {
  // XML cannot hold every key, so they are asked for encoded as in a form. Not every server obliges.
  const bool is_encoded = xml_text(reply.body, "EncodingType") == "url";
  const auto decode = [&](std::string_view key) {
    return is_encoded ? percent_decode(replace_all(key, "+", " ")) : std::string(key);
  };
  S3Page page;
  S3Object object;
  std::string prefix;
  std::string truncated;
  parse_aws_xml(reply.body, {.end = [&](std::string_view name, std::string_view text) {
                  if (name == "Key") object.key = decode(text);
                  if (name == "ETag") object.etag = text;
                  if (name == "LastModified") object.modified = parse_timestamp(text).value_or(now());
                  if (name == "Contents") page.objects.push_back(std::exchange(object, {}));
                  if (name == "Prefix") prefix = decode(text);
                  if (name == "CommonPrefixes") page.folders.push_back(prefix);
                  if (name == "IsTruncated") truncated = text;
                  if (name == "NextContinuationToken") page.next = text;
                }});
  page.next = required(truncated, "listing") == "true" ? required(page.next, "token for the next page") : "";
  return page;
}

std::string upload_query(const S3Upload& upload) { return "uploadId=" + percent_encode(upload.id); }

}  // namespace

void check_address(const S3Bucket& bucket) {
  if (!is_made_of(bucket.name, ".-_")) fail(Code::invalid, "'bucket' must be a bucket's name alone, such as my-data");
  if (!is_made_of(bucket.region, "-_")) fail(Code::invalid, "'region' must be a name such as eu-west-1");
  check_endpoint("endpoint", bucket.endpoint, "https://s3.example.com:9000");
}

S3Client::S3Client(S3Bucket bucket, std::stop_token stop) : bucket_(std::move(bucket)), stop_(std::move(stop)) {
  check_address(bucket_);
  while (bucket_.endpoint.ends_with('/')) bucket_.endpoint.pop_back();
}

HttpRequest S3Client::addressed(HttpRequest request, const std::string& key, const std::string& query) const {
  const auto aws = aws_host("s3", bucket_.region);
  if (!bucket_.endpoint.empty()) {
    request.url = formatted("{}/{}", bucket_.endpoint, bucket_.name);
  } else if (is_made_of(bucket_.name, "-")) {
    request.url = formatted("https://{}.{}", bucket_.name, aws);
  } else {
    request.url = formatted("https://{}/{}", aws, bucket_.name);  // No certificate covers a host name with more dots.
  }
  request.url += formatted("/{}{}{}", percent_encode(key, "/"), query.empty() ? "" : "?", query);
  request.signing = {bucket_.credentials, bucket_.region, "s3"};
  // The library's default, a form, would become the object's type.
  if (request.method == "PUT" || request.method == "POST") request.headers["content-type"] = "application/octet-stream";
  return request;
}

// S3 sheds load with an odd 500 or 503, which should not cost a whole upload.
HttpReply S3Client::send(HttpRequest request, const std::string& key, const std::string& query) const {
  request = addressed(std::move(request), key, query);
  HttpReply reply = http_.send(request, stop_);
  for (int tries = 1; tries < limits::s3_request_tries && is_busy(reply); ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(100) * tries);
    reply = http_.send(request, stop_);
  }
  return reply;
}

void S3Client::refuse(const HttpReply& reply, std::string_view action, const std::string& key) const {
  const auto code = xml_text(reply.body, "Code");
  const auto region = header_of(reply, "x-amz-bucket-region");
  auto reason =
      code.empty() ? formatted("HTTP status {}", reply.status) : code + ": " + xml_text(reply.body, "Message");
  if (!region.empty() && region != bucket_.region) reason += formatted(" (the bucket's region is {})", region);
  const bool is_passing =
      is_busy(reply) || reply.is_success() || code == "RequestTimeout" || code == "OperationAborted";
  fail(is_passing ? Code::unavailable : Code::invalid, "Cannot {} s3://{}/{}: {}", action, bucket_.name, key, reason);
}

S3Page S3Client::list(const std::string& prefix, const std::string& page) const {
  const auto reply = send(
      {}, "",
      formatted("{}delimiter=%2F&encoding-type=url&list-type=2&prefix={}",
                page.empty() ? "" : formatted("continuation-token={}&", percent_encode(page)), percent_encode(prefix)));
  if (!reply.is_success()) refuse(reply, "list", prefix);
  return at_place(formatted("Cannot list s3://{}/{}", bucket_.name, prefix), [&] { return parse_page(reply); });
}

std::optional<S3Object> S3Client::find(const std::string& key) const {
  auto reply = send({.method = "HEAD"}, key);
  // The reason for a refusal is in the body, which a HEAD lacks.
  if (!reply.is_success()) reply = send({.headers = {{"range", "bytes=0-0"}}}, key);
  if (reply.status == 404 && xml_text(reply.body, "Code") == "NoSuchKey") return std::nullopt;
  if (!reply.is_success()) refuse(reply, "read", key);
  const auto modified = curl_getdate(required(header_of(reply, "last-modified"), "time").c_str(), nullptr);
  return S3Object{key, Timestamp(std::chrono::seconds(modified)), required(header_of(reply, "etag"), "ETag"),
                  header_of(reply, label_header)};
}

void S3Client::download(const S3Object& object, const Path& target) const {
  const auto file = open_file(target, O_WRONLY | O_CREAT | O_TRUNC);
  const auto reply = send({.headers = {{"if-match", object.etag}},
                           .receive = [&](std::string_view bytes) { write_all(file, bytes, target); }},
                          object.key);
  if (reply.status == 412 || reply.status == 404) {
    fail(Code::unavailable, "s3://{}/{} changed while it was being read", bucket_.name, object.key);
  }
  if (!reply.is_success()) refuse(reply, "read", object.key);
}

void S3Client::put(const std::string& key, std::string_view content) const {
  const auto reply = send({.method = "PUT", .body = content}, key);
  if (!reply.is_success()) refuse(reply, "write", key);
}

void S3Client::remove(const std::string& key) const {
  const auto reply = send({.method = "DELETE"}, key);
  if (!reply.is_success()) refuse(reply, "delete", key);
}

S3Upload S3Client::begin_upload(const std::string& key, const std::string& label) const {
  const auto reply = send({.method = "POST", .headers = {{label_header, label}}}, key, "uploads=");
  if (!reply.is_success()) refuse(reply, "write", key);
  return {key, required(xml_text(reply.body, "UploadId"), "upload id")};
}

void S3Client::send_parts(S3Upload& upload, const Path& file) const {
  constexpr std::size_t most_parts = 10'000;
  constexpr std::size_t usual_part_bytes = 8 * limits::mebibyte;
  const auto source = open_file(file, O_RDONLY);
  std::size_t unsent = std::filesystem::file_size(file);
  const auto part_bytes = std::max(usual_part_bytes, unsent / most_parts + 1);
  std::string part;
  do {  // Even an empty object needs one part.
    part.resize(std::min(part_bytes, unsent));
    for (std::span<char> rest(part); !rest.empty();) {
      const auto count = read_some(source, rest, file);
      if (count == 0) fail(Code::internal, "{} ended early", file.string());
      rest = rest.subspan(count);
    }
    const auto query = formatted("partNumber={}&{}", upload.part_etags.size() + 1, upload_query(upload));
    const auto reply = send({.method = "PUT", .body = part}, upload.key, query);
    if (!reply.is_success()) refuse(reply, "write", upload.key);
    upload.part_etags.push_back(required(header_of(reply, "etag"), "ETag"));
    unsent -= part.size();
  } while (unsent > 0);
}

bool S3Client::complete(const S3Upload& upload) const {
  std::string body = "<CompleteMultipartUpload>";
  for (std::size_t index = 0; index < upload.part_etags.size(); ++index) {
    body += formatted("<Part><PartNumber>{}</PartNumber><ETag>{}</ETag></Part>", index + 1, upload.part_etags[index]);
  }
  body += "</CompleteMultipartUpload>";
  const auto reply = send({.method = "POST", .body = body}, upload.key, upload_query(upload));
  if (xml_text(reply.body, "Code") == "NoSuchUpload") return false;
  // The status is sent before the work is done, so a failure may come under 200.
  if (!reply.is_success() || xml_text(reply.body, "ETag").empty()) refuse(reply, "write", upload.key);
  return true;
}

void S3Client::abort(const S3Upload& upload) const {
  try {
    http_.send(addressed({.method = "DELETE"}, upload.key, upload_query(upload)), {});
  } catch (const Error& error) {
    log_error(formatted("An unfinished S3 upload was left behind: {}", to_string(error.code())));
  }
}

}  // namespace tablecast::net
