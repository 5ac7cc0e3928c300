// The embedded location: a SQLite file in WAL mode, which other processes may use at the same time.
#include <unordered_map>

#include "dataset/location/embedded_columns.h"
#include "dataset/location/embedded_triggers.h"
#include "dataset/location/link_pool.h"
#include "db/sqlite/database.h"
#include "db/sqlite/sqlite.h"

namespace tablecast::dataset {

using namespace connect::sql;
using connect::sqlite::Database;
using connect::sqlite::Statement;

namespace {

constexpr std::size_t kept_statements = 512;

class EmbeddedLink final : public Link {
 public:
  EmbeddedLink(LinkPool& pool, Workload workload, const std::stop_token& stop) : Link(pool, stop) {
    const Path path = pool.settings.connection.get("path");
    create_folders(path.parent_path());
    auto database = std::make_unique<Database>(path, true, session().stop);
    database_ = database.get();
    sql_ = connect::sqlite_session(std::move(database));
    sql_->select("PRAGMA journal_mode = WAL");
    sql_->select("PRAGMA journal_size_limit = 67108864");
    if (!has_users_triggers(*sql_)) skip_text_guards(database_->handle());
    if (workload == Workload::bulk) tune_for_bulk();
    if (workload == Workload::feed) {
      // It only trims, which can wait, and which a power cut may undo.
      sql_->select("PRAGMA busy_timeout = 20");
      sql_->select("PRAGMA synchronous = NORMAL");
    }
  }

  SqlSession& sql() override { return *sql_; }

  std::int64_t run(const std::string& statement, Row values) override {
    auto& prepared = prepare(statement);
    prepared.bind(values);
    prepared.step();
    return sqlite3_changes64(database_->handle());
  }

  void each(const std::string& query, Row values, const RowVisitor& visit) override {
    auto& prepared = prepare(query);
    prepared.bind(values);
    std::vector<Value> row(sqlite3_column_count(prepared.handle()));
    while (prepared.step()) {
      for (int i = 0; i < std::ssize(row); ++i) row[i] = prepared.value(i);
      visit(row);
    }
  }

  void insert(const std::string& target, std::size_t width, Row cells) override {
    auto& prepared = prepare("INSERT INTO " + target + " VALUES (" + markers(width) + ")");
    for (; !cells.empty(); cells = cells.subspan(width)) {
      prepared.bind(cells.first(width));
      prepared.step();
    }
  }

  // Decimals and times are text, which direct SQL may write in several ways.
  Pushdown pushdown(const Property& field) const override {
    const bool is_native = field.kind == PropertyKind::string || field.kind == PropertyKind::integer ||
                           field.kind == PropertyKind::number || field.kind == PropertyKind::boolean;
    return is_native ? Pushdown::sort : Pushdown::none;
  }

  std::string column_clause(const ObjectTable& table, std::size_t field) override {
    return embedded_column_clause(table, field);
  }
  std::string_view table_options() override { return " STRICT"; }
  void remove_triggers() override { remove_embedded_triggers(*this); }
  void add_triggers() override { add_embedded_triggers(*this); }
  bool lacks_triggers() override { return lacks_text_guards(*sql_); }

  // REPLACE fires no trigger for the rows that it removes for a unique index of the user's.
  bool can_hide_removals() override {
    bool is_found = false;
    each("SELECT 1 FROM sqlite_schema WHERE type = 'index' AND sql LIKE 'CREATE UNIQUE %' LIMIT 1", {},
         [&](Row /*index*/) { is_found = true; });
    return is_found;
  }

 private:
  SqlColumn column_for(const Property& field) override { return embedded_column(field); }

  Statement& prepare(const std::string& text) {
    if (const auto found = statements_.find(text); found != statements_.end()) return found->second;
    if (statements_.size() >= kept_statements) statements_.clear();
    return statements_.try_emplace(text, *database_, text).first->second;
  }

  // The guards are for direct SQL. A bulk transaction's values are checked already, and it sets the versions itself.
  void tune_for_bulk() {
    sql_->select("PRAGMA cache_size = -131072");
    if (has_users_triggers(*sql_)) return;
    sql_->select("PRAGMA ignore_check_constraints = ON");
    if (!pool().settings.captures) sqlite3_db_config(database_->handle(), SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, nullptr);
  }

  std::unique_ptr<SqlSession> sql_;
  Database* database_ = nullptr;  // The session's.
  std::unordered_map<std::string, Statement> statements_;
};

}  // namespace

std::unique_ptr<Link> connect_embedded(LinkPool& pool, Workload workload, const std::stop_token& stop) {
  return std::make_unique<EmbeddedLink>(pool, workload, stop);
}

}  // namespace tablecast::dataset
