// A Link is one open connection to a location's database. Each type of location has a subclass, which holds all the SQL
// and the behaviour that differ between databases.
//
// A link is used from one thread at a time, and throws as SqlSession does. After any error, destroy it: that rolls
// back.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "dataset/schema/object_schema.h"
#include "db/session.h"
#include "db/sql_type.h"
#include "db/table_name.h"

namespace tablecast::dataset {

// A schema's table in a location. Its primary key is `id`.
struct ObjectTable {
  std::size_t slot = 0;  // The schema's position.
  db::TableName name;
  std::vector<Property> fields;
  std::vector<db::SqlColumn> columns;  // Beside `fields`. Text has a collation that compares bytes.
  std::string quoted_name;
  std::vector<std::string> quoted_columns;

  // A field's value (see object_value.h) as SqlSession::load takes it for that column.
  Value stored(std::size_t field, const Value& value) const {
    if (const auto* moment = value.as<Moment>()) {
      return Moment{moment->ticks, columns[field].type.zoned};
    }
    if (const auto* flag = value.as<bool>(); flag && columns[field].type.family != db::Family::boolean) {
      return Integer{*flag ? 1 : 0};
    }
    return value;
  }
};

// The row is valid during the call, which must not use the connection that is reading it.
using RowVisitor = std::function<void(Row)>;

class LinkPool;

// For each of a schema's fields, its place in an outbox row: see OutboxLayout.
using Places = std::vector<std::size_t>;

// How much of a query on a field can be left to the database, which must order the values exactly as we do. One that
// can sort can also filter.
enum class Pushdown { none, filter, sort };

class Link {
 public:
  Link(LinkPool& pool, const std::stop_token& own_stop);
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  virtual ~Link() = default;

  LinkPool& pool() const { return pool_; }
  const connect::Session& session() const { return session_; }
  const ObjectTable& table(std::size_t slot);
  // Where the table's fields go in the outbox, as the last migration recorded it.
  const Places& places(std::size_t slot);

  // Streams `SELECT <each field> FROM <table> <rest>`, as object_value.h has the values.
  virtual void read_objects(std::size_t slot, const std::string& rest, Row values, const RowVisitor& visit);
  virtual void begin_snapshot() { run(std::string(sql().dialect().begin_snapshot)); }
  // What must follow a table's name for a query to read it as of the open snapshot.
  virtual std::string_view as_of() const { return ""; }

  // Begins a write transaction, or returns false if another process is in the way.
  virtual bool try_begin_writing();
  // Whether each write calls become_writer(): another dataset could take the tables, and a commit's reply be lost.
  virtual bool needs_writer_token() const { return true; }
  // Makes the open transaction the dataset's one writer, under a random token. False if the dataset has no tables here.
  virtual bool become_writer(const std::string& token);
  // The token of the last writer to commit. No earlier transaction can commit after this.
  virtual std::optional<std::string> last_writer();
  // True if the link writes the object itself, at the commit. `object` is empty for a removal.
  virtual bool defers_edit(std::size_t /*slot*/, std::string_view /*id*/, Row /*object*/) { return false; }

  // What ends a query so that no other writer can change its rows until the transaction ends.
  virtual std::string_view row_lock_clause() const { return " FOR UPDATE"; }
  // How many objects are best read by id at once.
  virtual std::size_t ids_per_query() const { return 500; }

  // The outbox's table, and whether it holds each object as one packed text: see outbox.h.
  virtual std::string outbox_name() const;
  virtual bool packs_outbox_rows() const { return true; }
  // If triggers put other processes' changes in the outbox: the file that each of their commits writes to.
  virtual std::optional<Path> trigger_capture_log() const { return std::nullopt; }

  // What the connection has reached, for a person. It holds no secret.
  virtual std::string summary();
  virtual db::SqlSession& sql() = 0;
  // In these, each `?` stands for the next value, so a statement holds no other question mark. They are the fast way to
  // do what is done often.
  std::int64_t run(const std::string& statement) { return run(statement, {}); }
  virtual std::int64_t run(const std::string& statement, Row values) = 0;
  virtual void each(const std::string& query, Row values, const RowVisitor& visit) = 0;
  // `target` is "table (columns)", and `cells` are rows of `width` values.
  virtual void insert(const std::string& target, std::size_t width, Row cells) = 0;

  virtual Pushdown pushdown(const Property& field) const = 0;
  // What follows ASC or DESC so that null is the least value.
  virtual std::string_view null_order(bool /*descending*/) const { return ""; }

  // What follows a column's name in DDL: its type, whether it may be null, its default and its checks.
  virtual std::string column_clause(const ObjectTable& table, std::size_t field) = 0;
  virtual std::string_view table_options() { return sql().dialect().table_options; }
  // Begins the write transaction early, and says so, if temporary tables cannot be relied on to outlast one.
  virtual bool begin_staging() { return false; }
  // What follows ALTER TABLE to make a column as nullable as its field.
  virtual std::string nullability_clause(const ObjectTable& table, std::size_t field);
  // Before a migration's changes, and after them. The triggers make direct SQL keep `version` and `updated`.
  virtual void remove_triggers() {}
  virtual void add_triggers() = 0;
  // True if direct SQL could now remove an object without being captured.
  virtual bool can_hide_removals() { return false; }
  // Before a migration makes a column of the table NOT NULL. The `absent` fields have no columns yet.
  virtual void before_requiring(std::size_t /*slot*/, std::span<const std::size_t> /*absent*/) {}
  // Removes what it keeps for the dataset besides the outbox and the state.
  virtual void release() {}

 protected:
  virtual db::SqlColumn column_for(const Property& field) = 0;
  virtual std::string name_in_statements(const db::TableName& table) { return sql().quoted(table); }
  // Hands `visit` each row of the table's fields as object_value.h has the values. Both must outlive it.
  static RowVisitor object_visitor(const ObjectTable& table, const RowVisitor& visit);

 private:
  using StopRelay = std::stop_callback<std::function<void()>>;

  LinkPool& pool_;
  std::stop_source stop_;
  StopRelay on_pool_stop_;
  StopRelay on_own_stop_;
  connect::Session session_;
  std::map<std::size_t, ObjectTable> tables_;
  std::map<std::size_t, std::string> selects_;
  std::map<std::size_t, Places> places_;
};

// "?, ?, ?"
std::string markers(std::size_t count);

}  // namespace tablecast::dataset
