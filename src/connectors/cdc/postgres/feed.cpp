#include "connectors/cdc/postgres/feed.h"

#include <algorithm>

#include "base/enum_names.h"
#include "connectors/cdc/growing_feed.h"
#include "connectors/cdc/postgres/belongings.h"
#include "connectors/cdc/postgres/log_stream.h"
#include "connectors/cdc/postgres/requirements.h"
#include "db/postgres/postgres.h"

namespace tablecast::connect::postgres {
namespace {

constexpr std::size_t name_bytes = 63;

void check_name(std::string_view option, const std::string& name) {
  if (name.size() > name_bytes || name.contains('\0')) {
    fail(Code::invalid, "'{}': a name has at most {} bytes, and no U+0000", option, name_bytes);
  }
}

void check_options(const FeedOptions& options) {
  if (options.tables.empty()) fail(Code::invalid, "'tables' must name at least one table");
  for (const auto& table : options.tables) {
    check_name("tables", table.schema);
    check_name("tables", table.name);
    if (std::ranges::count(options.tables, table) > 1) fail(Code::invalid, "'tables' names '{}' twice", table.shown());
  }
  if (options.slot.empty() || options.slot.size() > name_bytes ||
      options.slot.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos) {
    fail(Code::invalid, "'replication_slot' must be 1 to {} lower-case letters, digits and underscores", name_bytes);
  }
  if (options.publication.empty()) fail(Code::invalid, "'publication_name' cannot be empty");
  check_name("publication_name", options.publication);
  if (options.mirror && options.start_from != StartFrom::full) {
    fail(Code::invalid, R"(mirror=True needs start_from="full", as a mirror begins with a snapshot)");
  }
}

class PostgresFeed final : public ChangeFeed {
 public:
  explicit PostgresFeed(FeedOptions options) : options_(std::move(options)) { check_options(options_); }

  std::size_t slots() const override { return options_.tables.size(); }
  FeedShape shape() const override { return options_.mirror ? FeedShape::mirror : FeedShape::changes; }
  std::string exclusive_use() const override { return formatted("the replication slot '{}'", options_.slot); }

  void follow(const Session& session, const FeedStart& start, ChangeSink& sink) const override {
    FeedClient client(session, FeedClient::Use::queries);
    check_server_kind(client);
    auto started = start_feed(session, client, options_, start, sink);
    if (started.reload) {
      stream_log(client, options_, started, true, sink);
      finish_reload(session, client, started, sink);
    }
    stream_log(client, options_, started, start.until_caught_up, sink);
  }

  void release(const Session& session, const std::string& notes) const override {
    FeedClient client(session, FeedClient::Use::queries);
    Belongings(client, notes).drop_all();
  }

  std::string leave(const Session& session, const std::string& notes, std::string_view position) const override {
    const auto current = Position::parse(position).value_or(Position()).database;
    const auto remedy = statements_elsewhere(notes, current);
    if (remedy.empty()) return notes;
    try {
      FeedClient client(session, FeedClient::Use::queries);
      if (client.identity() == current) fail(Code::invalid, "its address now leads to the new database");
      return Belongings(client, notes).drop_here();
    } catch (const Error& error) {
      fail(error.code(),
           "A replication slot holds back the log of the database that the stream followed before, and could not be "
           "dropped: {}. There, run: {}",
           error.what(), remedy);
    }
  }

 private:
  FeedOptions options_;
};

}  // namespace

FeedOptions FeedOptions::parse(const JsonObject& options) {
  constexpr EnumNames<StartFrom, 3> starts{"start_from (full, head or tail)", {"full", "head", "tail"}};
  options.allow_only({"tables", "replication_slot", "start_from", "publication_name", "mirror", "schema_overrides",
                      "exclude_columns"});
  FeedOptions parsed{.slot = options.text("replication_slot"), .start_from = starts.parse(options.text("start_from"))};
  for (const auto& table : options.texts("tables")) parsed.tables.push_back(sql::TableName::parse(table));
  parsed.publication = options.optional_text("publication_name").value_or(parsed.slot);
  parsed.mirror = options.flag("mirror");
  parsed.after_ddl = parsed.start_from == StartFrom::full ? AfterDdl::reload : AfterDdl::warn;
  parsed.choices = sql::ColumnChoices::parse(options);
  return parsed;
}

std::unique_ptr<ChangeFeed> make_feed(FeedOptions options) {
  return std::make_unique<PostgresFeed>(std::move(options));
}

void check_capture(const Session& session, const std::string& name) {
  FeedClient client(session, FeedClient::Use::queries);
  check_server_kind(client);
  // With no name, any that exists may be the one that a function names.
  const auto lacks = [&](std::string_view rows) {
    return !client.is_true(
        formatted("EXISTS (SELECT FROM ({}) AS made (name) WHERE {} IN ('', name::text))", rows, literal(name)));
  };
  refuse(server_problems(
      client, {.new_slot = lacks("SELECT slot_name FROM pg_replication_slots WHERE database = current_database()"),
               .new_publication = lacks("SELECT pubname FROM pg_publication")}));
  const FeedClient replication(session, FeedClient::Use::replication);
}

Connector stream_source() {
  auto connector = postgres_connector("postgres:PostgresCdcStreamSrc");
  connector.check = [](const Session& session) {
    check_capture(session);
    return postgres_driver().open(session)->summary() + ". It can capture changes";
  };
  connector.make_feed = [](const JsonObject& options) {
    return sql::with_growing_types(make_feed(FeedOptions::parse(options)), options.texts("tables"));
  };
  return connector;
}

}  // namespace tablecast::connect::postgres
