// What a destination must ask of a database beyond SqlSession: a table's constraints and triggers, how its values
// compare, and how to lock it. One serves one connection.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "db/session.h"

namespace tablecast::db {

struct ForeignKey {
  enum class Action { refuse, cascade, set_null, other };

  TableName child;  // Both have their schemas.
  TableName parent;
  Names columns;     // Of the child.
  Names referenced;  // Of the parent.
  Action on_delete = Action::refuse;
  Action on_update = Action::refuse;
  TableName declared_on = child;  // It may be a partition of the child, or the table that the child is one of.

  bool acts() const { return on_delete != Action::refuse || on_update != Action::refuse; }
};

// From a row for each column, in order: the key's name, the child's schema, table and column, the same of the parent,
// and the two actions as the standard spells them.
std::vector<ForeignKey> parse_foreign_keys(const TextRows& rows);

// Of those that the account can see.
struct Triggers {
  bool rewrite_rows = false;  // One fires before an insert or update.
  bool see_moves = false;     // One fires on an insert or delete, or something else tells where a row is stored.
};

class WriteDialect {
 public:
  explicit WriteDialect(SqlSession& database) : database_(database) {}
  WriteDialect(const WriteDialect&) = delete;
  WriteDialect& operator=(const WriteDialect&) = delete;
  virtual ~WriteDialect() = default;

  SqlSession& database() const { return database_; }
  virtual TableName qualified(const TableName& table) const { return {database_.schema_of(table), table.name}; }
  // "t.a, t.b"
  std::string listed(std::string_view alias, const Names& columns) const {
    return database_.dialect().listed(alias, columns);
  }
  // What a qualified name does not say of where a table is.
  virtual std::string catalog_name() { return {}; }
  // Where to keep a table of our own. A name with no schema may reach another login's first, which this one cannot use.
  virtual TableName place_for(const TableName& table) { return table; }

  // These take qualified names.
  virtual std::vector<ForeignKey> keys_from(const TableName& /*child*/) { return {}; }
  virtual std::vector<ForeignKey> keys_to(const TableName& /*parent*/) { return {}; }
  virtual Triggers triggers(const TableName& table) = 0;
  // Those whose change can make two rows clash in a unique or exclusion constraint. Nothing if that may be any.
  virtual std::optional<Names> unique_columns(const TableName& table) = 0;

  // Before a table that wide is created, altered or staged.
  virtual void expect_columns(std::size_t /*count*/) {}
  // May narrow the columns of a new table to what its first rows need. Returns the definitions that it must also have.
  // `longest` reads the frame, for the length of each column's longest text.
  virtual Names fit_new_table(std::vector<SqlColumn>& /*columns*/, std::span<const std::size_t> /*keys*/,
                              const std::function<std::vector<std::int64_t>()>& /*longest*/) {
    return {};
  }
  // Makes a new column of 38-digit decimals take later frames, whose scale may have grown. If it then has a scale of
  // its own, SqlSession::describe says that it follows the frame's.
  virtual void open_scale(SqlColumn& /*column*/) const {}
  // Throws if the account could not create a table, if that is given, and run the statements. Changes nothing.
  virtual void rehearse(const std::optional<std::string>& creation, const Names& statements);

  // For a temporary table. Each call gives another.
  std::string new_name();
  // Keeps a query's rows in a temporary table, at least to the end of the transaction, and returns its name.
  virtual std::string create_from(const std::string& query);
  void analyze(const std::string& temporary);

  // Whether two values of the column are equal only if they are spelled the same.
  virtual bool compares_exactly(const SqlColumn& column) const = 0;
  // An expression that is equal for two values of the column only if they are the same in every way.
  virtual std::string exact(const std::string& value, const SqlColumn& column) const = 0;
  // The opposite of that equality, with null as a value.
  virtual std::string differs(const std::string& a, const std::string& b, const SqlColumn& column) const;

  // Before all of a table's rows are decided anew, keeps other writers out.
  virtual void lock_table(const TableName& /*table*/) {}
  // Whether there may be foreign keys to a table that keys_to() does not give.
  virtual bool hides_foreign_keys() const { return false; }
  // Never by TRUNCATE: some databases commit it, and in others a reader's earlier snapshot would see no rows.
  // `staying` gives the values of its primary key, if that is named, in the rows that are about to be loaded.
  virtual void empty_table(const TableName& table, const Names& /*key*/, const RowFeed& /*staying*/);

  // Runs `work` with deferrable constraints deferred, and then checks them.
  virtual void with_constraints_deferred(const std::function<void()>& work) { work(); }
  // A database either checks foreign keys at the end of a statement, which may write many tables, or can suspend them.
  virtual bool suspends_foreign_keys() const { return true; }
  virtual void without_foreign_keys(const std::function<void()>& work) { work(); }
  virtual void execute_together(const Names& statements);
  // Where foreign keys cannot be suspended: the hidden columns that tell rows apart.
  virtual Names row_identity() const { return {}; }
  // Ends a query that reads and locks every row of `t` that it asks for, or fails.
  virtual std::string lock_rows() { return {}; }

 private:
  SqlSession& database_;
  int temporary_tables_ = 0;
};

using MakeWriteDialect = std::function<std::unique_ptr<WriteDialect>(SqlSession&)>;

}  // namespace tablecast::db
