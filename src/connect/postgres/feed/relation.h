// How to read the rows that the log has for one part of a table.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "connect/postgres/feed/tables.h"

namespace tablecast::connect::postgres {

struct Relation {
  struct Field {
    std::size_t column = 0;  // A partition may have its columns in another order than its table.
    Oid sent_as = 0;
    std::string cast;   // That the server must apply, if any.
    sql::SqlType type;  // After that.
  };

  std::size_t slot = 0;
  FeedTable described;
  std::vector<Field> fields;  // In the log's order.
  bool has_casts = false;
  // The columns that the log has of an old row that is not whole. None unless they tell which row it is.
  std::vector<std::size_t> identity;

  // With the types that a query would give. Throws `diverged` if one has been dropped since.
  static Relation of(FeedClient& client, const Table& table, const std::vector<TableColumn>& columns);
};

}  // namespace tablecast::connect::postgres
