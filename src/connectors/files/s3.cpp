#include "connectors/files/s3.h"

#include "base/error.h"
#include "base/ids.h"
#include "connectors/files/file_destination.h"
#include "connectors/files/file_source.h"
#include "connectors/files/s3_storage.h"

namespace tablecast::connect {
namespace {

std::vector<ConnectionField> fields() {
  using enum ConnectionField::Kind;
  return {
      {"bucket", text, true, "my-data", "The bucket's name."},
      {"region", text, false, "eu-west-1", "The bucket's region. The default is us-east-1."},
      {"base_path", text, false, "exports/sales", "The folder in the bucket that paths start from."},
      {"endpoint", text, false, "https://s3.example.com:9000", "The address of a server other than AWS."},
      {"credentials.access_key_id", secret, true, "$secret:AWS_ACCESS_KEY_ID", "The id of an access key."},
      {"credentials.secret_access_key", secret, true, "$secret:AWS_SECRET_ACCESS_KEY", "Its secret."},
      {"credentials.session_token", secret, false, "$secret:AWS_SESSION_TOKEN", "Only for a temporary key."},
  };
}

void validate(const Connection& connection) { s3_location(connection); }

std::string check_source(const Session& session) {
  const auto [bucket, prefix] = s3_location(session.connection);
  const auto page = net::S3Client(bucket, session.stop).list(prefix);
  const bool is_empty = page.objects.empty() && page.folders.empty();
  return formatted("s3://{}/{} can be listed{}", bucket.name, prefix, is_empty ? ", and is empty" : "");
}

// An upload that gets a part and is then aborted meets the bucket's rules for content and encryption, and leaves
// nothing, even under Object Lock.
std::string check_destination(const Session& session) {
  const auto [bucket, prefix] = s3_location(session.connection);
  const net::S3Client client(bucket, session.stop);
  const Path content = session.scratch.new_file(".object");
  write_file(content, "check");
  auto upload = client.begin_upload(prefix + ".tablecast-check", random_id());
  try {
    client.send_parts(upload, content);
  } catch (const Error&) {
    client.abort(upload);
    throw;
  }
  if (!client.abort(upload)) {
    fail(Code::invalid, "The unfinished upload s3://{}/{} cannot be aborted. Allow s3:AbortMultipartUpload",
         bucket.name, upload.key);
  }
  auto found = formatted("s3://{}/{} can be written", bucket.name, prefix);
  try {
    client.find(upload.key);
  } catch (const Error& error) {
    if (error.code() != Code::invalid) throw;
    return found + ", but not read. After a lost reply a delivery will wait for s3:GetObject and s3:ListBucket";
  }
  return found;
}

}  // namespace

Connector s3_source() {
  return {.type = "s3:S3Src",
          .fields = fields(),
          .validate = validate,
          .check = check_source,
          .make_source = [](const JsonObject& options) { return make_file_source(options, open_s3_storage); }};
}

Connector s3_destination() {
  return {
      .type = "s3:S3Dest",
      .fields = fields(),
      .validate = validate,
      .check = check_destination,
      .make_destination = [](const JsonObject& options) { return make_file_destination(options, open_s3_storage); }};
}

}  // namespace tablecast::connect
