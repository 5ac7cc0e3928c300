#include "connectors/warehouse/bigquery/client.h"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "base/encoding.h"
#include "base/error.h"
#include "base/ids.h"
#include "base/limits.h"
#include "base/retry.h"
#include "base/text.h"
#include "connectors/warehouse/bigquery/types.h"
#include "net/http/rest_client.h"

namespace tablecast::connect::bigquery {
namespace {

using namespace std::chrono_literals;
using db::TablePath;

// Google's resumable upload. After a fault it asks how much has arrived, and goes on from there.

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

// Sends `job`, which is JSON, and then `bytes`. Returns the reply that ended the upload: the job, or a refusal.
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

constexpr int tries_of_a_job = 8;         // LIMIT
constexpr auto staging_table_life = 24h;  // LIMIT
constexpr RetryPolicy polling{.first = 100ms, .longest = 2s, .growth = 1.5};

// An ErrorProto: a job's result, or one of a reply's errors.
struct Failure {
  std::string reason;
  std::string message;

  static Failure of(const JsonObject& error) {
    return {error.optional_text("reason").value_or(""), error.optional_text("message").value_or("")};
  }

  bool is_passing() const {
    constexpr auto reasons =
        std::to_array<std::string_view>({"backendError", "internalError", "rateLimitExceeded", "jobBackendError",
                                         "jobInternalError", "jobRateLimitExceeded", "tableUnavailable"});
    // A conflict between transactions, and a table's full queue, have no reason of their own.
    return std::ranges::contains(reasons, reason) || message.contains("due to concurrent update") ||
           message.contains("Too many DML statements outstanding");
  }

  [[noreturn]] void raise() const {
    fail(is_passing() || reason == "stopped" ? Code::unavailable : Code::invalid, "BigQuery: {} ({})", message, reason);
  }
};

bool is_throttled(const net::HttpReply& reply) {
  return reply.status == 403 && reply.body.contains("\"rateLimitExceeded\"");
}

Json reference_to(const TablePath& table) {
  return {{"projectId", table.catalog}, {"datasetId", table.schema}, {"tableId", table.name}};
}

}  // namespace

ServiceAccount ServiceAccount::parse(const std::string& text) {
  Json json;
  try {
    json = parse_json(text);
  } catch (const Error&) {
    json = nullptr;  // The parser's own message could quote the key.
  }
  if (!json.is_object()) {
    fail(Code::invalid, "'service_account_key' is not a JSON object. Give the content of a service account's key file");
  }
  return at_place("'service_account_key'", [&]() -> ServiceAccount {
    const JsonObject key(json);
    if (key.optional_text("type") != "service_account") {
      fail(Code::invalid, "Its type must be service_account. No other kind of login is supported");
    }
    const auto token_url = key.text("token_uri");
    net::check_url("token_uri", token_url);
    return {key.text("client_email"), key.optional_text("project_id").value_or(""), token_url,
            net::RsaKey(key.text("private_key"))};
  });
}

net::BearerToken ServiceAccount::new_token(const std::stop_token& stop) const {
  const auto issued = std::chrono::floor<std::chrono::seconds>(now()).time_since_epoch().count();
  constexpr int valid_seconds = 3600;
  const auto assertion = key.sign_jwt(to_text({{"iss", email},
                                               {"scope", "https://www.googleapis.com/auth/bigquery"},
                                               {"aud", token_url},
                                               {"iat", issued},
                                               {"exp", issued + valid_seconds}}));
  const auto grant = percent_encode("urn:ietf:params:oauth:grant-type:jwt-bearer");
  return net::request_oauth_token("Google", token_url, formatted("grant_type={}&assertion={}", grant, assertion), {},
                                  stop);
}

Settings::Settings(const Connection& connection)
    : account(ServiceAccount::parse(connection.get("credentials.service_account_key"))),
      project(connection.find("project").value_or(account.project)),
      dataset(connection.get("dataset")),
      location(connection.find("location").value_or("")),
      endpoint(connection.find("endpoint").value_or("https://bigquery.googleapis.com")) {
  if (project.empty()) fail(Code::invalid, "'project' is needed, as the key in 'credentials' names none");
  if (dataset.empty() || dataset.find_first_of(".:") != std::string::npos) {
    fail(Code::invalid, "'dataset' must be the dataset's own name. Give its project as 'project'");
  }
  net::check_url("endpoint", endpoint);
  while (endpoint.ends_with('/')) endpoint.pop_back();
}

Client::Client(const Session& session)
    : stop_(session.stop),
      settings_(session.connection),
      rest_(
          {.name = "BigQuery",
           .new_token = [account = settings_.account](const std::stop_token& stop) { return account.new_token(stop); },
           .is_throttled = is_throttled}) {}

void Client::require_dataset() {
  const auto actual =
      JsonObject(checked(send("GET", dataset_url({settings_.project, settings_.dataset})))).text("location");
  if (!settings_.location.empty() && to_lower(settings_.location) != to_lower(actual)) {
    fail(Code::invalid, "'location' is {}, but the dataset '{}' is in {}", settings_.location, settings_.dataset,
         actual);
  }
  settings_.location = actual;
}

const std::string& Client::location() {
  if (settings_.location.empty()) require_dataset();
  return settings_.location;
}

std::int64_t Client::execute(const std::string& statement) {
  const auto count = run_query(statement).value(Json::json_pointer("/statistics/query/numDmlAffectedRows"), "");
  return parse_integer(count).value_or(0);
}

db::TextRows Client::select(const std::string& query) {
  const auto url =
      job_url("/queries/" + percent_encode(JsonObject(run_query(query)).object("jobReference").text("jobId")));
  db::TextRows rows;
  Retry polls(polling, stop_);
  for (std::string page;;) {
    const Json json = checked(send("GET", page.empty() ? url : url + "&pageToken=" + percent_encode(page)));
    const JsonObject results(json);
    if (!results.flag("jobComplete")) {
      polls.wait();
      continue;
    }
    for (const auto& row : results.objects("rows")) {
      auto& cells = rows.emplace_back();
      for (const auto& cell : row.objects("f")) cells.push_back(cell.optional_text("v").value_or(""));
    }
    page = results.optional_text("pageToken").value_or("");
    if (page.empty()) return rows;
  }
}

std::optional<db::TableInfo> Client::describe(const TablePath& table) {
  const auto reply = send("GET", table_url(table));
  if (reply.status == 404) return std::nullopt;
  return table_info(JsonObject(checked(reply)));
}

void Client::create_staging_table(const TablePath& table, const std::vector<db::SqlColumn>& columns) {
  auto fields = Json::array();
  for (const auto& column : columns) fields.push_back({{"name", column.name}, {"type", column.type.name}});
  const auto expiry = std::chrono::floor<std::chrono::milliseconds>(now() + staging_table_life);
  const auto reply = send("POST", dataset_url(table) + "/tables",
                          to_text({{"tableReference", reference_to(table)},
                                   {"schema", {{"fields", fields}}},
                                   // A dataset's default collation would clash with a key's own in a merge.
                                   {"defaultCollation", ""},
                                   {"expirationTime", std::to_string(expiry.time_since_epoch().count())}}));
  if (reply.status != 409) checked(reply);  // Nobody else has the name, so a conflict follows a lost reply.
}

void Client::drop_if_exists(const TablePath& table) {
  const auto reply = send("DELETE", table_url(table));
  if (!reply.is_success() && reply.status != 404) checked(reply);
}

void Client::load(const TablePath& table, std::string_view parquet) {
  const Json load{{"destinationTable", reference_to(table)},
                  {"sourceFormat", "PARQUET"},
                  {"createDisposition", "CREATE_NEVER"},
                  {"writeDisposition", "WRITE_APPEND"}};
  const auto url = project_url(settings_.project, "/upload") + "/jobs";
  run_job({{"load", load}}, [&](const std::string& job) { return upload(rest_, url, job, parquet, stop_); });
}

Json Client::run_query(const std::string& statement) {
  const Json query{{"query", statement}, {"useLegacySql", false}, {"useQueryCache", false}};
  return run_job({{"query", query}},
                 [&](const std::string& job) { return send("POST", project_url(settings_.project) + "/jobs", job); });
}

Json Client::run_job(const Json& configuration, const Starter& start) {
  for (Retry retry({.first = 250ms, .longest = 10s, .growth = 1.5, .tries = tries_of_a_job}, stop_);;) {
    const auto id = "tablecast_" + random_id();
    const Json reference{{"projectId", settings_.project}, {"jobId", id}, {"location", location()}};
    Json job;
    try {
      const auto reply = start(to_text({{"jobReference", reference}, {"configuration", configuration}}));
      job = await_job(id, reply.status == 409 ? Json::object() : checked(reply));
    } catch (const Error& error) {
      if (error.code() == Code::canceled)
        rest_.send_and_forget({.method = "POST", .url = job_url("/jobs/" + id + "/cancel")});
      throw;
    }
    const auto result = JsonObject(job).object("status").optional_object("errorResult");
    if (!result) return job;
    const auto failure = Failure::of(*result);
    if (!failure.is_passing() || !retry.wait()) failure.raise();
  }
}

Json Client::await_job(const std::string& id, Json job) {
  Retry polls(polling, stop_);
  while (job.value(Json::json_pointer("/status/state"), "") != "DONE") {
    polls.wait();
    try {
      job = checked(send("GET", job_url("/jobs/" + id)));
    } catch (const Error& error) {
      if (error.code() == Code::canceled) throw;
      fail(Code::unavailable, "The outcome of the job {} is not known: {}", id, error.what());
    }
  }
  return job;
}

net::HttpReply Client::send(const std::string& method, const std::string& url, const std::string& body) {
  return rest_.send({.method = method, .url = url, .body = body}, stop_);
}

Json Client::checked(const net::HttpReply& reply) const {
  Json json = rest_.json_of(reply);
  if (reply.is_success()) return json;
  Failure failure{formatted("HTTP status {}", reply.status), "The request was refused"};
  if (json.contains("error") && json["error"].is_object()) {
    const auto error = JsonObject(json).object("error");
    failure.message = error.optional_text("message").value_or(failure.message);
    if (const auto errors = error.objects("errors"); !errors.empty()) failure.reason = Failure::of(errors[0]).reason;
  }
  failure.raise();
}

std::string Client::project_url(const std::string& project, std::string_view prefix) const {
  return formatted("{}{}/bigquery/v2/projects/{}", settings_.endpoint, prefix, percent_encode(project));
}

std::string Client::dataset_url(const TablePath& table) const {
  return project_url(table.catalog) + "/datasets/" + percent_encode(table.schema);
}

std::string Client::table_url(const TablePath& table) const {
  return dataset_url(table) + "/tables/" + percent_encode(table.name);
}

std::string Client::job_url(const std::string& path) {
  return formatted("{}{}?location={}", project_url(settings_.project), path, percent_encode(location()));
}

}  // namespace tablecast::connect::bigquery
