#include "server/store_settings.h"

#include <algorithm>
#include <cstdlib>

#include <yaml-cpp/yaml.h>

#include "base/characters.h"
#include "base/environment.h"
#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "net/aws/aws_protocol.h"

namespace tablecast::server {
namespace {

std::string first_variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const auto value = variable(name)) return *value;
  }
  return "";
}

std::optional<std::string> referenced_variable(std::string_view text) {
  if (!text.starts_with("$env:") && !text.starts_with("$secret:")) return std::nullopt;
  return std::string(text.substr(text.find(':') + 1));
}

class Section {
 public:
  Section(const YAML::Node& node, std::string name, const std::vector<std::string>& fields)
      : node_(node), name_(std::move(name)) {
    if (!node.IsMap()) fail(Code::invalid, "'{}' must have lines of 'name: value' under it", name_);
    for (const auto& entry : node) {
      const auto field = entry.first.Scalar();
      if (std::ranges::contains(fields, field)) continue;
      // A misplaced secret can end up as a name.
      fail(Code::invalid, "Line {} is not a setting of '{}', which takes {}{}", entry.first.Mark().line + 1, name_,
           join(fields, ", "), suggestion(field, fields));
    }
  }

  bool has(const std::string& field) const { return node_[field].IsDefined(); }
  YAML::Node node(const std::string& field) const { return node_[field]; }

  std::string text(const std::string& field, const std::string& if_absent = "") const {
    if (!has(field)) return if_absent;
    if (!node_[field].IsScalar()) fail(Code::invalid, "'{}' in '{}' must be one value", field, name_);
    const auto name = referenced_variable(node_[field].Scalar());
    if (!name) return node_[field].Scalar();
    auto value = first_variable({name->c_str()});
    if (value.empty()) fail(Code::invalid, "'{}' in '{}' names the variable {}, which is not set", field, name_, *name);
    return value;
  }

  // Functions run as the server's user, and so can read the file. Backups copy it.
  std::string secret(const std::string& field) const {
    if (has(field) && !referenced_variable(node_[field].Scalar())) {
      fail(Code::invalid, "'{}' in '{}' must name an environment variable, as in '$env:NAME'", field, name_);
    }
    return text(field);
  }

  std::int64_t number(const std::string& field, std::int64_t least, std::int64_t most, std::int64_t if_absent) const {
    const auto parsed = has(field) ? parse_integer(text(field)) : if_absent;
    if (!parsed || *parsed < least || *parsed > most) {
      fail(Code::invalid, "'{}' must be a whole number from {} to {}", field, least, most);
    }
    return *parsed;
  }

 private:
  const YAML::Node node_;
  std::string name_;
};

net::AwsCredentials named_keys(const YAML::Node& node, const std::string& name) {
  const Section keys(node, name, {"access_key_id", "secret_access_key", "session_token"});
  net::AwsCredentials credentials{keys.text("access_key_id"), keys.secret("secret_access_key"),
                                  keys.secret("session_token")};
  if (credentials.access_key_id.empty() || credentials.secret_access_key.empty()) {
    fail(Code::invalid, "'{}' needs 'access_key_id' and 'secret_access_key'", name);
  }
  return credentials;
}

net::AwsCredentials server_keys(const Section& store) {
  if (store.has("credentials")) return named_keys(store.node("credentials"), "credentials");
  net::AwsCredentials credentials{first_variable({"AWS_ACCESS_KEY_ID"}), first_variable({"AWS_SECRET_ACCESS_KEY"}),
                                  first_variable({"AWS_SESSION_TOKEN"})};
  if (credentials.access_key_id.empty() || credentials.secret_access_key.empty()) {
    fail(Code::invalid, "'store' needs 'credentials', or the variables AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
  }
  return credentials;
}

decltype(store::BucketSettings::worker_keys) worker_keys(const Section& store) {
  const bool are_named = store.has("worker_credentials") && store.node("worker_credentials").IsMap();
  const auto choice = are_named ? "" : store.text("worker_credentials", "sts");
  if (choice == "sts") {
    store::ScopedKeys keys{{.arn = store.text("role_arn"), .sts_endpoint = store.text("sts_endpoint")}};
    net::check_endpoint("sts_endpoint", keys.role.sts_endpoint, "https://sts.example.com");
    keys.lifetime = std::chrono::seconds(store.number("role_seconds", 900, 43'200, keys.lifetime.count()));
    return keys;
  }
  for (const char* field : {"role_arn", "sts_endpoint", "role_seconds"}) {
    if (store.has(field)) fail(Code::invalid, "'{}' applies only with 'worker_credentials: sts'", field);
  }
  if (are_named) return named_keys(store.node("worker_credentials"), "worker_credentials");
  if (choice != "own") fail(Code::invalid, "'worker_credentials' must be sts, own, or keys as in 'credentials'");
  return store::OwnKeys();
}

std::string as_prefix(const std::string& text) {
  std::string prefix;
  for (const auto step : split(text, "/")) {
    if (step.empty()) continue;
    if (!is_made_of(step, ".-_=") || step == "." || step == "..") {
      fail(Code::invalid, "'prefix' must be a path such as tablecast/prod, of letters, digits and . - _ =");
    }
    prefix.append(step).append("/");
  }
  return prefix;
}

}  // namespace

store::BucketSettings read_store_settings(const YAML::Node& section) {
  const Section store(section, "store",
                      {"bucket", "prefix", "region", "endpoint", "credentials", "cache_mb", "outage_seconds",
                       "worker_credentials", "role_arn", "sts_endpoint", "role_seconds"});
  if (!store.has("bucket")) fail(Code::invalid, "'store' needs a 'bucket'");
  const auto region = first_variable({"AWS_REGION", "AWS_DEFAULT_REGION"});
  store::BucketSettings settings{
      .bucket = {store.text("bucket"), store.text("region", region.empty() ? "us-east-1" : region),
                 store.text("endpoint", first_variable({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"})),
                 server_keys(store)},
      .prefix = as_prefix(store.text("prefix")),
      .worker_keys = worker_keys(store)};
  net::check_address(settings.bucket);
  constexpr std::int64_t mebibyte = limits::mebibyte;
  settings.cache_bytes = store.number("cache_mb", 0, 1 << 30, settings.cache_bytes / mebibyte) * mebibyte;
  settings.patience = std::chrono::seconds(store.number("outage_seconds", 0, 86'400, settings.patience.count()));
  return settings;
}

}  // namespace tablecast::server
