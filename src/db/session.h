// One open connection to a SQL database, with the same interface for every kind.
//
// A session is used from one thread. It throws SqlError for what the database refuses, with Code::unavailable for a
// lost connection, a deadlock or a lock timeout, and `canceled` soon after its stop token is set, even from a blocked
// call. Destroying it rolls back its open transaction.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "connect/connector.h"
#include "db/dialect.h"
#include "db/sql_type.h"
#include "db/table_name.h"
#include "value/value.h"

namespace tablecast::db {

class SqlError : public Error {
 public:
  enum class Cause { other, duplicate_key, denied };

  SqlError(Code code, Cause cause, const std::string& message) : Error(code, message), cause_(cause) {}
  Cause cause() const { return cause_; }

 private:
  Cause cause_;
};

struct TableInfo {
  std::vector<SqlColumn> columns;
  std::vector<std::vector<std::string>> unique_keys;
};

// A small result. Null is empty text.
using TextRows = std::vector<std::vector<std::string>>;

// From rows of an index and a column, sorted by index: each index's columns.
std::vector<std::vector<std::string>> group_columns(const TextRows& rows);

// Gives rows whose values already fit their columns, each valid until the next call, then an empty row. It may be
// called from another thread.
using RowFeed = std::function<Row()>;

// A user's query, cut at each place where a value is bound.
struct BoundQuery {
  std::vector<std::string> pieces;  // One more than `values`.
  std::vector<Value> values;

  // With `marker(n)` in the place of the nth value, from 1.
  std::string text(const std::function<std::string(std::size_t)>& marker) const;
};

class RowSink {
 public:
  virtual ~RowSink() = default;

  // The type that the user asked for. The sink converts to it, but a dialect may do better with the database's own
  // text.
  virtual std::optional<ColumnType> override_for(std::string_view column) const = 0;
  // Once, before any row, with the columns' natural types.
  virtual void start(const Schema& schema) = 0;
  // Adds one row. `cell` is called for each column in order; what it throws is given its place.
  virtual void add(const std::function<Value(std::size_t column, Arena&)>& cell) = 0;
};

class SqlSession {
 public:
  // `dialect` must outlive it.
  explicit SqlSession(const Dialect& dialect) : dialect_(dialect) {}
  SqlSession(const SqlSession&) = delete;
  SqlSession& operator=(const SqlSession&) = delete;
  virtual ~SqlSession() = default;

  const Dialect& dialect() const { return dialect_; }
  // These throw `invalid` for a name that the database would change.
  std::string quoted(std::string_view name) const { return dialect_.quoted(name); }
  std::string quoted(const TableName& table) const;
  std::string quoted_list(const Names& names) const { return dialect_.quoted_list(names); }
  std::string quoted_list(std::span<const SqlColumn> columns) const;
  virtual std::string literal(std::string_view text) const { return enclosed(text, '\''); }

  // The product, its version, and who is connected how.
  virtual std::string summary() = 0;
  // Runs one statement, and returns the number of rows that it changed.
  virtual std::int64_t execute(const std::string& statement) = 0;
  virtual TextRows select(const std::string& query) = 0;

  // Nothing if there is no such table. Throws `invalid` for one that cannot be written in a transaction.
  virtual std::optional<TableInfo> describe(const TableName& table) = 0;
  // The one that the name reaches, if it gives none.
  virtual std::string schema_of(const TableName& table) { return table.schema; }
  // A column to create for an ideal type, as one of `key_columns` columns of a key, or of none.
  virtual SqlColumn new_column(const std::string& name, const SqlType& ideal, std::size_t key_columns) const = 0;
  // The statement that gives an existing column the type of `column`, and keeps all else about it.
  virtual std::string retype_statement(const TableName& table, const SqlColumn& column) = 0;

  // Adds rows by the fastest way there is.
  virtual void load(const TableName& table, std::span<const SqlColumn> columns, const RowFeed& feed) = 0;
  // Streams a query's result.
  virtual void read(const BoundQuery& query, RowSink& sink) = 0;

 private:
  const Dialect& dialect_;
};

// How to reach one kind of database.
struct Driver {
  std::function<std::unique_ptr<SqlSession>(const connect::Session&)> open;
};

}  // namespace tablecast::db
