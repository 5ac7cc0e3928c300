#include "sql/sql_engine.h"

#include "base/limits.h"
#include "base/text.h"
#include "sql/duckdb_pool.h"
#include "sql/duckdb_result.h"
#include "sql/sql_decimals.h"
#include "sql/sql_quoting.h"

namespace tablecast::sql {
namespace {

// A view for each name that the query uses, so that its text runs as written and errors point into it.
std::string view_definitions(const std::vector<TableUse>& tables) {
  const auto unqualified = quote_name("own collection");  // No collection can have this name.
  std::string sql = formatted("CREATE SCHEMA {}; SET schema = {};", unqualified, quote_text(unqualified));
  for (std::size_t i = 0; i < tables.size(); ++i) {
    const auto schema = tables[i].qualifier.empty() ? unqualified : quote_name(tables[i].qualifier);
    if (schema != unqualified) sql += formatted("CREATE SCHEMA IF NOT EXISTS {};", schema);
    sql += formatted("CREATE VIEW IF NOT EXISTS {}.{} AS {};", schema, quote_name(tables[i].name),
                     duckdb::Feed::select(i));
  }
  return sql;
}

// DuckDB ends a message with the line that it is about: "\n\nLINE 3: select ...".
std::optional<int> line_in(std::string_view message) {
  constexpr std::string_view marker = "\n\nLINE ";
  const auto found = message.rfind(marker);
  if (found == std::string_view::npos) return std::nullopt;
  message.remove_prefix(found + marker.size());
  return parse_integer(message.substr(0, message.find(':')));
}

}  // namespace

SqlEngine::SqlEngine(const SqlSettings& settings, const Path& scratch)
    : settings_(settings), pool_(std::make_unique<duckdb::Pool>(settings, scratch)) {}

SqlEngine::~SqlEngine() = default;

std::size_t SqlEngine::open_queries() const { return pool_->leases(); }

SqlQuery SqlEngine::parse(std::string text, std::string origin) {
  SqlQuery query{std::move(text), std::move(origin)};
  check_text(query);
  const duckdb::Lease lease(*pool_);
  read_syntax_tree(lease.text_of(formatted("SELECT json_serialize_sql({}, skip_null := true, skip_empty := true, "
                                           "skip_default := true)::VARCHAR",
                                           quote_text(query.text))),
                   query);
  return query;
}

struct SqlRows::State {
  State(SqlEngine& engine, SqlQuery started, SqlControl control)
      : settings(engine.settings_),
        query(std::move(started)),
        lease(*engine.pool_),
        watchdog(std::move(control), [this] { duckdb::api().interrupt(lease.connection()); }) {}

  template <typename Step>
  auto take(const Step& step) {
    try {
      watchdog.check();
      return step();
    } catch (const std::exception&) {
      const Error cause = find_cause();
      if (const auto line = line_in(cause.what())) throw cause.at(query.place(*line));
      throw query.origin.empty() ? cause : cause.at(query.origin);
    }
  }

  // Of the exception being handled, which may be only DuckDB's echo of it.
  Error find_cause() {
    try {
      watchdog.check();
      lease.feed().rethrow();
      throw;
    } catch (const duckdb::Refusal& refusal) {
      const std::string_view message = refusal.what();
      if (message.starts_with("IO Error")) return {Code::unavailable, refusal.what()};  // Only spilling does any.
      if (!message.starts_with("Out of Memory")) return refusal;
      constexpr auto mebibyte = static_cast<std::int64_t>(limits::mebibyte);
      return {Code::user_code,
              formatted("Out of memory: a query may use {} MiB, and spill {} MiB to disk. The settings are "
                        "sql_memory_mb and sql_spill_mb",
                        settings.memory_bytes / mebibyte, settings.spill_bytes / mebibyte)};
    } catch (const std::exception&) {
      return current_error();
    }
  }

  const SqlSettings settings;
  const SqlQuery query;
  duckdb::Lease lease;
  Watchdog watchdog;
  std::optional<duckdb::ResultReader> result;
};

SqlRows::SqlRows(SqlEngine& engine, const SqlQuery& query, std::vector<SqlInput> inputs, SqlControl control)
    : state_(std::make_unique<State>(engine, query, std::move(control))) {
  auto& lease = state_->lease;
  const auto go_on = [this] { state_->watchdog.check(); };
  duckdb::ResultOptions options{.renames_repeats = query.origin.empty()};
  auto narrowed = state_->take([&] { return make_room_for_scales(query, inputs, go_on); });
  lease.feed().offer(lease.connection(), std::move(inputs));
  state_->take([&] {
    lease.execute(view_definitions(query.tables));
    if (narrowed) {
      // Or the result's types would depend on the values.
      options.whole_digits = duckdb::whole_digits_of(lease.connection(), query.text);
      lease.feed().offer(lease.connection(), std::move(*narrowed));
    }
    state_->result.emplace(lease.connection(), query.text, options);
  });
}

SqlRows::~SqlRows() = default;

const Schema& SqlRows::schema() const { return state_->result->schema(); }

store::Batch SqlRows::next() {
  return state_->take([this] { return state_->result->next(); });
}

}  // namespace tablecast::sql
