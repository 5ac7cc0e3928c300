// Works out what an SQL statement in the binary log, such as an ALTER TABLE, does to which tables. The server has
// accepted it, so it needs no full parser.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "db/table_name.h"

namespace tablecast::connect::mysql {

struct Statement {
  enum class Kind {
    harmless,
    begin,
    commit,
    rollback,
    savepoint,
    rollback_to,
    xa_start,
    xa_end,
    xa_commit,
    xa_rollback,
    truncate,
    drop,
    reshape,  // May change columns or constraints, but no value of the rows that are there.
    alter,    // May change keys or stored values.
    replace,  // Adds or removes rows that the log does not show: a rename, or a change of partitions.
    write,    // Changes rows, and was logged as text. Any name in it counts as a table.
  };

  Kind kind = Kind::harmless;
  std::vector<db::TableName> tables;  // One with no name stands for all of its database.
  std::string name;                   // Of a savepoint or an XA transaction.
  std::vector<std::string> lost_columns;
  std::vector<std::string> new_columns;  // Among the other words of their definitions.
  bool adds_cascade = false;
  bool calls_function = false;  // A write by SELECT or DO, which is logged only if a function in it wrote.
  std::vector<std::pair<std::string, std::string>> renamed_columns;  // From and to, all at once.

  // `database` is the session's own.
  static Statement parse(std::string_view text, std::string_view database, bool backslash_escapes = true);
};

}  // namespace tablecast::connect::mysql
