#include "connectors/warehouse/snowflake/s3_stage.h"

#include "base/characters.h"
#include "base/text.h"
#include "db/snowflake/syntax.h"
#include "net/aws/aws_protocol.h"

namespace tablecast::connect::snowflake {
namespace {

constexpr std::string_view scheme = "s3://";

warehouse::TablePath stage_path(const Connection& connection) {
  const auto name = connection.get("stage");
  return at_place("'stage'",
                  [&] { return warehouse::TablePath::parse(name.substr(name.starts_with('@') ? 1 : 0), folded); });
}

std::string quoted_stage(const Connection& connection, const Account& account) {
  const auto [database, schema, name] = account.resolve(stage_path(connection));
  return formatted("{}.{}.{}", quoted_name(database), quoted_name(schema), quoted_name(name));
}

// The property is a list of one, as ["s3://bucket/folder/"].
std::string find_url(Client& client, const std::string& stage) {
  for (auto& row : client.show("DESCRIBE STAGE " + stage)) {
    const auto parts = split(row["property_value"], "\"");
    if (row["property"] != "URL" || parts.size() < 3 || !parts[1].starts_with(scheme)) continue;
    return std::string(parts[1]) + (parts[1].ends_with('/') ? "" : "/");
  }
  fail(Code::invalid, "The stage {} is not an external stage on S3. Name one that is, or leave 'stage' out", stage);
}

net::S3Bucket bucket_of(const Connection& connection, std::string_view url) {
  url.remove_prefix(scheme.size());
  return {.name = std::string(url.substr(0, url.find('/'))),
          .region = connection.find("stage_region").value_or("us-east-1"),
          .endpoint = connection.find("stage_endpoint").value_or(""),
          .credentials = {connection.get("credentials.access_key_id"), connection.get("credentials.secret_access_key"),
                          connection.find("credentials.session_token").value_or("")}};
}

}  // namespace

std::vector<ConnectionField> S3Stage::fields() {
  using enum ConnectionField::Kind;
  return {
      {"stage", text, false, "loading_dock", "An external stage on S3. Without one, rows travel in requests."},
      {"stage_region", text, false, "eu-west-1", "The region of the stage's bucket. The default is us-east-1."},
      {"stage_endpoint", text, false, "https://s3.example.com:9000", "An address of the bucket other than AWS's."},
      {"credentials.access_key_id", secret, false, "$secret:AWS_ACCESS_KEY_ID", "An access key to the stage's bucket."},
      {"credentials.secret_access_key", secret, false, "$secret:AWS_SECRET_ACCESS_KEY", "Its secret."},
      {"credentials.session_token", secret, false, "$secret:AWS_SESSION_TOKEN", "Only for a temporary key."},
  };
}

void S3Stage::validate(const Connection& connection) {
  if (!connection.find("stage")) {
    for (const auto& field : fields()) {
      if (connection.find(field.name)) fail(Code::invalid, "'{}' has no use without 'stage'", field.name);
    }
    return;
  }
  stage_path(connection);
  if (!connection.find("credentials.access_key_id") || !connection.find("credentials.secret_access_key")) {
    fail(Code::invalid,
         "'stage' needs 'credentials.access_key_id' and 'credentials.secret_access_key', to write to its S3 bucket. "
         "Leave 'stage' out to send the rows in requests");
  }
  const auto bucket = bucket_of(connection, scheme);
  if (!is_made_of(bucket.region, "-_")) fail(Code::invalid, "'stage_region' must be a name such as eu-west-1");
  net::check_endpoint("stage_endpoint", bucket.endpoint, "https://s3.example.com:9000");
}

S3Stage::S3Stage(const Session& session, Client& client)
    : client_(client),
      name_(quoted_stage(session.connection, client.account())),
      url_(find_url(client, name_)),
      prefix_(url_.substr(url_.find('/', scheme.size()) + 1)),
      bucket_(bucket_of(session.connection, url_), session.stop) {}

// By default the text \N would become null.
void S3Stage::load(const std::string& folder, const Scan& rows, const std::string& table) const {
  int number = 0;
  for (const auto& file : rows.files()) {
    bucket_.put(formatted("{}{}/{}.parquet", prefix_, folder, number++), read_file(from_file_uri(file.uri)));
  }
  client_.execute(
      formatted("COPY INTO {} FROM {} FILE_FORMAT = (TYPE = PARQUET NULL_IF = ()) "
                "MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE ON_ERROR = ABORT_STATEMENT",
                table, text_literal(formatted("@{}/{}/", name_, folder))));
}

void S3Stage::remove(const std::string& folder) const {
  net::S3Page page;
  do {
    page = bucket_.list(prefix_ + folder + "/", page.next);
    for (const auto& object : page.objects) bucket_.remove(object.key);
  } while (!page.next.empty());
}

}  // namespace tablecast::connect::snowflake
