// What users and applications type.
#include "api/graphql/dataset_types.h"
#include "api/graphql/preparation.h"
#include "api/graphql/validation.h"
#include "connectors/database/named_query.h"
#include "dataset/filter/filter.h"
#include "db/mysql/connector_dialects.h"
#include "db/postgres/connector_dialects.h"
#include "db/sqlite/connector_dialects.h"
#include "db/table_name.h"
#include "model/code.h"
#include "model/definition.h"
#include "target.h"
#include "workers/requirements.h"

namespace tablecast::fuzz {
namespace {

using namespace db;
using dataset::parse_property;

const dataset::ObjectSchema& order() {
  static const dataset::ObjectSchema schema{
      "Order",
      {parse_property("status", "string"), parse_property("total", "integer"), parse_property("ratio", "number"),
       parse_property("price", "decimal(38,2)"), parse_property("paid", "boolean"), parse_property("due", "date"),
       parse_property("at", "datetime"), parse_property("blob", "binary"), parse_property("extra", "json")}};
  return schema;
}

void read_reference(std::string_view text) {
  const History history{.head = 5, .cursor = 2, .number_of = [](const VersionId&) { return 3; }};
  for (const auto number : select_versions(parse_reference(text, "own").selector, history)) {
    require(!number || (*number >= 1 && *number <= history.head), "A selected version does not exist");
  }
}

void read_cron(std::string_view text) {
  const CronSchedule schedule(text, "Europe/Madrid");
  Timestamp time(std::chrono::seconds(1'774'745'000));  // Just before the clocks go forward.
  for (int tick = 0; tick < 3; ++tick) {
    const auto before = std::exchange(time, schedule.next_after(time));
    require(time > before, "A schedule does not move on");
  }
}

void read_filter(std::string_view text) {
  const std::vector<Value> nulls(order().fields().size());
  const std::map<std::string, Value> given{{"status", Text{"new"}}, {"total", Integer{INT64_MIN}}, {"paid", true}};
  std::vector<Value> row;
  for (const auto& field : order().fields()) row.push_back(given.contains(field.name) ? given.at(field.name) : Null());
  dataset::Filter(text, order(), dataset::Filter::Use::rule).matches(nulls, row);
  if (text.contains("before") || text.contains("after")) return;
  dataset::Filter(text, order(), dataset::Filter::Use::query).matches(row);
}

// A document, and perhaps a NUL and its variables.
void read_graphql(std::string_view text) {
  using namespace api::graphql;
  static const TypeSystem system = dataset_types({order()});
  const auto end = text.find('\0');
  const Document document = parse_document(text.substr(0, end));
  if (const auto faults = validate(system, document); !faults.empty()) throw Fault(faults.front());
  Json variables = end == std::string_view::npos ? Json() : parse_json(text.substr(end + 1));
  if (variables.is_null() || variables.is_object()) {
    prepare(system, document, choose_operation(document, std::nullopt), std::move(variables));
  }
}

void read_bundle(std::string_view archive) {
  const CodeBundle bundle = from_archive(archive);
  check_bundle(bundle);
  require(from_archive(to_archive(bundle)).files == bundle.files, "A bundle does not survive its archive");
  workers::requirements_of(bundle);
}

void read_sql(std::string_view text) {
  if (!text.contains(' ')) TableName::parse(text);
  for (const auto& dialect :
       {db::mysql::source_dialect(), db::postgres::source_dialect(), db::sqlite::source_dialect()}) {
    connect::database::NamedQuery::parse(text, dialect.syntax);
  }
}

}  // namespace

Targets language_targets() {
  using namespace std::string_literals;
  const CodeBundle bundle{"c", {{"c/requirements.txt", "-r more.txt\n./a.whl # b\n"}, {"c/more.txt", "x\\\n==1"}}};
  return {
      {"references",
       {read_reference,
        {"c/t@HEAD~3..HEAD", "t@INITIAL^^,HEAD^,INITIAL~2", "_t@NEW", "t@CHANGES", "t@Q6UCGI1BE7B3CRE7TJO733NIKO"}}},
      {"cron", {read_cron, {"*/5 1-3,7 29 feb mon-fri", "@every 30s", "@weekly", "30 2 * * 7"}}},
      {"filters",
       {read_filter,
        {"before.status != 'it''s' && !(after.total * 2 / 3 % 4 - 1.5e3 >= -price)", "status not ilike '%a_\\%'",
         "due < '2026-01-30' or at in ['2026-01-30T10:00:00+01:00'] and `paid` is not null", "ratio <> 0.1"}}},
      {"graphql",
       {read_graphql,
        {"query Q($id: ID!, $on: Boolean = true) { a: getOrder(id: $id) @include(if: $on) { ...F ... { id } } }"
         "fragment F on Order { status __typename }\0{\"id\": \"a\"}"s,
         R"(mutation { createOrder(data: {status: """a""", total: 1, extra: {a: [1.5, "\u00e9"]}}) { id } })",
         "{ __schema { types { name fields { name } } } }"}}},
      {"bundles", {read_bundle, {to_archive(bundle)}}},
      {"sql_text",
       {read_sql, {"select ':a', \"b\", `c`, $x$ $x$, d::int /* e */ from t where f = :f; -- g", "\"a.b\".c"}}},
  };
}

}  // namespace tablecast::fuzz
