// What a statement in the log does to tables. The server has accepted it, so its outline is enough.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "connect/sql/table_name.h"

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
    alter,    // May change columns, keys or stored values.
    replace,  // Adds or removes rows that the log does not show: a rename, or a change of partitions.
    write,    // Changes rows, and was logged as text. Any name in it counts as a table.
  };

  Kind kind = Kind::harmless;
  std::vector<sql::TableName> tables;  // One with no name stands for all of its database.
  std::string name;                    // Of a savepoint or an XA transaction.

  // `database` is the session's own.
  static Statement parse(std::string_view text, std::string_view database, bool backslash_escapes = true);
};

}  // namespace tablecast::connect::mysql
