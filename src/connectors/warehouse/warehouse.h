// All that differs between cloud warehouses. The shared destination checks a delivery's rows and writes them as
// Parquet, has them staged, and applies them with set-based statements.
//
// A Warehouse is used from one thread. It throws `invalid` only for what the service refused with nothing done,
// `unavailable` for a passing fault or an unknown outcome, and `canceled` soon after its session's stop token is set,
// having tried to cancel what it started.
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

#include "connect/connector.h"
#include "db/session.h"
#include "db/table_name.h"
#include "model/scan.h"

namespace tablecast::connect::warehouse {

// One slot's checked rows, in local Parquet files of about 100 MB before compression.
struct StagedRows {
  std::string name;  // Of lower-case letters, digits and underscores. No other delivery or slot has it.
  Scan rows;         // Its columns are c0, c1 and so on, and then `removes`, a boolean, if any row removes its key.
};

constexpr std::string_view removes_column = "removes";

// What is done to one table.
struct Write {
  // A merge has each key once, and no null key. One that empties its table comes as a replacement. A sync is a merge
  // that also deletes the rows whose keys it lacks.
  enum class Kind { append, replace, merge, sync };

  Kind kind = Kind::append;
  db::TablePath table;
  std::vector<db::SqlColumn> columns;  // Beside c0, c1 and so on. The table may have more.
  std::vector<std::size_t> keys;       // Positions in `columns`.
  std::optional<StagedRows> staged;    // Absent only for a replacement by no rows.
  // For a service without transactions: a condition that holds from when the delivery begins to land until it ends.
  std::string is_due;

  bool has_removals() const { return staged && staged->rows.schema.size() > columns.size(); }
};

struct Step {
  std::string statement;
  bool must_change_rows = false;
};

class Warehouse {
 public:
  Warehouse() = default;
  Warehouse(const Warehouse&) = delete;
  Warehouse& operator=(const Warehouse&) = delete;
  virtual ~Warehouse() = default;

  // Really connects: the product, and who is connected to what.
  virtual std::string summary() = 0;

  // With the connection's catalog and schema where it has none. Every path below has been through this.
  virtual db::TablePath resolve(db::TablePath table) const = 0;
  // Throws `invalid` for a name that the service cannot hold.
  virtual std::string quoted(std::string_view name) const = 0;
  std::string quoted_path(const db::TablePath& table) const;
  virtual std::string literal(std::string_view text) const = 0;

  // Returns the number of rows that it changed. The statement takes effect at most once: it is sent again only under a
  // request or job id that the service remembers.
  virtual std::int64_t execute(const std::string& statement) = 0;
  virtual db::TextRows select(const std::string& query) = 0;
  // For a service that has transactions: all the steps or none, at most once. If a step that must change rows changes
  // none, it rolls back and throws `unavailable`.
  virtual void transact(std::span<const Step> steps);

  // Nothing if there is no such table. No type may be of the family `record`.
  virtual std::optional<db::TableInfo> describe(const db::TablePath& table) = 0;
  // A column to create for an ideal type, named as the service will name it.
  virtual db::SqlColumn new_column(const std::string& name, const db::SqlType& ideal) const = 0;
  virtual std::string_view table_options() const { return ""; }
  // What follows COLLATE in DDL for text to compare by its bytes, whatever the schema's default.
  virtual std::string_view exact_collation() const { return "''"; }
  // `text` under a collation as describe() names it, or to be compared by its bytes if that is empty.
  virtual std::string collated(const std::string& text, const std::string& collation) const;
  // Whether a column can be altered so, in place. `to` comes from new_column.
  virtual bool can_widen(const db::SqlType& from, const db::SqlType& to) const = 0;
  virtual std::string retype_statement(const db::TablePath& table, const db::SqlColumn& column) const;

  // How a column's values are kept in Parquet. By default as the like type, in microseconds, or as text where there is
  // none. Text is as append_text writes it, so binary is in hexadecimal. It may refuse the type as `invalid`.
  virtual ColumnType staged_type(const db::SqlType& type) const;
  // An expression of the column's type, from `staged`, which is such as "tablecast_s.c0".
  virtual std::string from_staged(const std::string& staged, const db::SqlType& type) const = 0;
  // What stands after FROM to read the rows once they are staged. It does no I/O.
  virtual std::string staged_source(const StagedRows& staged) const = 0;
  // Uploads the files, and loads them into a table if the service needs one.
  virtual void stage(const StagedRows& staged) = 0;
  // Removes whatever stage() made or began under this name, perhaps in another process, or perhaps nothing.
  virtual void unstage(const std::string& name) = 0;

  // By default INSERT or MERGE, after a DELETE for a replacement or a sync. A service without transactions must give
  // one statement, which does no harm when it is run a second time, even at once with the first.
  virtual std::vector<std::string> statements(const Write& write) const;

  // An expression for one of the columns in the staged row `tablecast_s`.
  std::string staged_value(const Write& write, std::size_t column) const;
  // `value`, of that column, such that it compares by its bytes.
  std::string exact(const std::string& value, const db::SqlColumn& column) const;
  // That the table's row `tablecast_t` has exactly the key of the staged row.
  std::string has_staged_key(const Write& write) const;
  // That no staged row has its key.
  std::string is_not_staged(const Write& write) const;

 protected:
  // `"a", "b"`, and `SELECT <from_staged of each> FROM <source>`.
  std::string column_list(const Write& write) const;
  std::string staged_select(const Write& write, const std::string& source) const;
  std::string merge_statement(const Write& write, const std::string& source) const;

 private:
  std::string staged_values(const Write& write) const;
};

// How to reach one kind of warehouse.
struct Service {
  // Otherwise only a single statement is atomic, and `transactional` is refused for several tables.
  bool has_transactions = true;
  db::NameFolder fold = nullptr;
  std::function<std::unique_ptr<Warehouse>(const Session&)> open;
};

// Completes a connector that has its type, fields and `validate`. It adds the field `ledger`.
Connector as_destination(Connector connector, const Service& service);

// A staged file's bytes, read from disk as an upload reaches them.
class MappedFile {
 public:
  explicit MappedFile(const DataFile& file);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return {bytes_.data(), bytes_.size()}; }

 private:
  std::span<char> bytes_;
};

}  // namespace tablecast::connect::warehouse
