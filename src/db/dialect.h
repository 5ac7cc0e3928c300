// How one kind of database spells SQL: its names, its transactions, and the statements that change one table from the
// rows of another. Each database has one constant Dialect, so none of this needs a connection.
//
// In every statement, the table that is written has the alias `t`, and the rows that it is joined with have `s`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "db/sql_type.h"

namespace tablecast::db {

using Names = std::vector<std::string>;

// The first of each pair, a column's name, gets the second, an expression.
using Assignments = std::vector<std::pair<std::string, std::string>>;

// What becomes of a table's own rules that would drop a written row, or put another value in its place.
enum class TableRules { overridden, kept };

// The shape of a StagingTable.
struct StagingLayout {
  struct Key {
    std::size_t column;       // A position in `columns`.
    std::string target_name;  // What the table that is to be changed calls it.
  };

  std::string name;  // Needs no quotes.
  std::vector<SqlColumn> columns;
  std::vector<Key> keys;                 // It is searched by these.
  std::string number = "tablecast_row";  // One more column, the last, in which each row has a number of its own.
  // Makes the number the primary key. Without it rows load faster, but the keys must be short and never null.
  bool indexes_number = true;

  // The keys, and then the number unless it has its own index.
  Names indexed_columns() const;
};

struct DialectTraits {
  char name_quote = '"';
  std::size_t name_bytes = SIZE_MAX;  // Longer names would be cut short.
  bool transactional_ddl = true;
  bool has_widths = true;          // If not, any numeric column takes any number.
  bool defers_writes = false;      // A transaction's statements are all sent in the one request that commits it.
  bool loads_row_by_row = false;   // So outside a transaction, each loaded row would be committed by itself.
  bool prefers_key_order = false;  // Rows are inserted faster in the order of their key.
  std::string_view table_options;
  std::string_view temporary_table_options = table_options;
  std::string_view begin_writing;
  std::string_view begin_snapshot;                            // Read-only.
  std::string (*fold_name)(std::string_view name) = nullptr;  // If names are not kept as they are given.
};

class Dialect : public DialectTraits {
 public:
  constexpr explicit Dialect(const DialectTraits& traits) : DialectTraits(traits) {}
  Dialect(const Dialect&) = delete;
  Dialect& operator=(const Dialect&) = delete;
  constexpr virtual ~Dialect() = default;

  // These throw `invalid` for a name that the database would change.
  std::string quoted(std::string_view name) const;
  std::string quoted_list(const Names& names) const;
  // "t.a, t.b"
  std::string listed(std::string_view alias, const Names& columns) const;

  // The rest write statements. Tables are quoted already, and columns are not.
  virtual std::string update(const std::string& table, const std::string& source, const Assignments& assignments,
                             const std::string& condition, TableRules rules) const;
  virtual std::string insert(const std::string& table, const Names& columns, const std::string& query,
                             TableRules rules) const;
  virtual std::string remove(const std::string& table, const std::string& condition) const;

  // What stands between the parentheses of a staging table's CREATE.
  virtual Names staging_definitions(const StagingLayout& layout) const;
  // For a temporary table that has been filled. Each is empty if the database has no use for it.
  virtual std::string index_staging(const StagingLayout& /*layout*/) const { return {}; }
  virtual std::string analyze(const std::string& /*temporary*/, const Names& /*columns, or none for all*/) const {
    return {};
  }
  virtual std::string drop_temporary(const std::string& table) const { return "DROP TABLE " + table; }
};

// For DDL: the column's type and collation.
std::string type_clause(const SqlColumn& column);

}  // namespace tablecast::db
