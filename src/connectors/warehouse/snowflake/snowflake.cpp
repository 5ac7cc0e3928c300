#include "connectors/warehouse/snowflake/snowflake.h"

#include <string>
#include <vector>

#include "base/characters.h"
#include "base/text.h"
#include "connectors/warehouse/warehouse.h"
#include "db/frame_rows.h"
#include "db/snowflake/bound_rows.h"
#include "db/snowflake/client.h"
#include "db/snowflake/syntax.h"
#include "db/snowflake/types.h"
#include "model/scan.h"
#include "net/aws/aws_protocol.h"
#include "net/aws/s3_client.h"

namespace tablecast::connect {
namespace snowflake {
namespace {

using db::Family;
using db::TablePath;
using warehouse::StagedRows;

// An external stage on S3. The SQL API cannot PUT a file, so files go straight to the bucket behind the stage.
class S3Stage {
 public:
  static std::vector<ConnectionField> fields();
  // Refuses bad fields, with no I/O.
  static void validate(const Connection& connection);

  // Asks Snowflake where the connection's stage is.
  S3Stage(const Session& session, db::snowflake::Client& client);

  const std::string& url() const { return url_; }
  // Uploads the files into a folder, and copies their rows into `table`, which is quoted, by the columns' names.
  void load(const std::string& folder, const Scan& rows, const std::string& table) const;
  void remove(const std::string& folder) const;

 private:
  db::snowflake::Client& client_;
  std::string name_;  // Quoted.
  std::string url_;
  std::string prefix_;  // Of the keys. Empty, or ends in "/".
  net::S3Client bucket_;
};

constexpr std::string_view scheme = "s3://";

db::TablePath stage_path(const Connection& connection) {
  const auto name = connection.get("stage");
  return at_place("'stage'", [&] {
    return db::TablePath::parse(name.substr(name.starts_with('@') ? 1 : 0), db::snowflake::folded);
  });
}

std::string quoted_stage(const Connection& connection, const db::snowflake::Account& account) {
  const auto [database, schema, name] = account.resolve(stage_path(connection));
  return formatted("{}.{}.{}", db::snowflake::quoted_name(database), db::snowflake::quoted_name(schema),
                   db::snowflake::quoted_name(name));
}

// The property is a list of one, as ["s3://bucket/folder/"].
std::string find_url(db::snowflake::Client& client, const std::string& stage) {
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

S3Stage::S3Stage(const Session& session, db::snowflake::Client& client)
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
                table, db::snowflake::text_literal(formatted("@{}/{}/", name_, folder))));
}

void S3Stage::remove(const std::string& folder) const {
  net::S3Page page;
  do {
    page = bucket_.list(prefix_ + folder + "/", page.next);
    for (const auto& object : page.objects) bucket_.remove(object.key);
  } while (!page.next.empty());
}

// Rows are staged as text in a transient table, since a temporary one would end with its request.
class Snowflake final : public warehouse::Warehouse {
 public:
  explicit Snowflake(const Session& session) : session_(session), client_(session) {}

  std::string summary() override {
    const auto summary = client_.summary();
    return has_stage() ? formatted("{}. {} can be written", summary, s3_stage().url()) : summary;
  }

  TablePath resolve(TablePath table) const override { return client_.account().resolve(std::move(table)); }
  std::string quoted(std::string_view name) const override { return db::snowflake::quoted_name(name); }
  std::string literal(std::string_view text) const override { return db::snowflake::text_literal(text); }

  std::int64_t execute(const std::string& statement) override { return client_.execute(statement); }
  db::TextRows select(const std::string& query) override { return client_.select(query); }
  void transact(std::span<const warehouse::Step> steps) override {
    std::vector<db::snowflake::Step> own;
    for (const auto& step : steps) own.push_back({step.statement, step.must_change_rows ? "> 0" : ""});
    client_.transact(own);
  }

  std::optional<db::TableInfo> describe(const TablePath& table) override {
    return describe_table(client_, quoted_path(table));
  }
  db::SqlColumn new_column(const std::string& name, const db::SqlType& ideal) const override {
    return db::snowflake::column_to_create(name, ideal);
  }
  bool can_widen(const db::SqlType& from, const db::SqlType& to) const override {
    return from.family == to.family &&
           (from.family == Family::text || (from.family == Family::decimal && from.scale == to.scale));
  }
  std::string retype_statement(const TablePath& table, const db::SqlColumn& column) const override {
    const auto statement = Warehouse::retype_statement(table, column);
    return column.collation.empty() ? statement : statement + " COLLATE " + literal(column.collation);
  }

  ColumnType staged_type(const db::SqlType& /*type*/) const override { return {TypeKind::string}; }
  std::string from_staged(const std::string& staged, const db::SqlType& type) const override {
    return db::snowflake::from_text(staged, type);
  }
  std::string staged_source(const StagedRows& staged) const override { return staging_table(staged.name); }

  void stage(const StagedRows& staged) override {
    const auto table = staging_table(staged.name);
    std::vector<db::SqlColumn> columns;
    std::vector<std::string> definitions;
    for (const auto& [name, type] : staged.rows.schema) {
      columns.push_back(db::snowflake::column_to_create(name, db::ideal_type(type)));
      definitions.push_back(name + (type.kind == TypeKind::string ? " VARCHAR(134217728)" : " BOOLEAN"));
    }
    // A schema's default collation would clash with the table's own in a merge.
    execute(formatted("CREATE TRANSIENT TABLE {} ({}) DATA_RETENTION_TIME_IN_DAYS = 0 DEFAULT_DDL_COLLATION = ''",
                      table, join(definitions, ", ")));
    if (has_stage()) {
      s3_stage().load(staged.name, staged.rows, table);
    } else {
      db::FrameRows rows(staged.rows, session_.stop);
      insert_bound_rows(client_, table, columns, [&] { return rows.next(); });
    }
    // COPY is content to find no files, as when `stage_endpoint` leads to another bucket.
    const auto count = select("SELECT COUNT(*) FROM " + table).at(0).at(0);
    if (parse_integer(count) == staged.rows.rows) return;
    fail(Code::unavailable, "Snowflake staged {} of the {} that were sent", count, counted(staged.rows.rows, "row"));
  }

  void unstage(const std::string& name) override {
    execute("DROP TABLE IF EXISTS " + staging_table(name));
    if (has_stage()) s3_stage().remove(name);
  }

 private:
  std::string staging_table(const std::string& name) const {
    return quoted_path(resolve({.name = db::snowflake::folded(name)}));
  }
  bool has_stage() const { return session_.connection.find("stage").has_value(); }
  const S3Stage& s3_stage() { return stage_ ? *stage_ : stage_.emplace(session_, client_); }

  const Session& session_;
  db::snowflake::Client client_;
  std::optional<S3Stage> stage_;
};

}  // namespace
}  // namespace snowflake

Connector snowflake_destination() {
  auto fields = db::snowflake::account_fields();
  for (auto& field : snowflake::S3Stage::fields()) fields.push_back(std::move(field));
  const auto validate = [](const Connection& connection) {
    const db::snowflake::Account account(connection);
    snowflake::S3Stage::validate(connection);
  };
  return warehouse::as_destination(
      {.type = "snowflake:SnowflakeDest", .fields = std::move(fields), .validate = validate},
      {.fold = db::snowflake::folded,
       .open = [](const Session& session) { return std::make_unique<snowflake::Snowflake>(session); }});
}

}  // namespace tablecast::connect
