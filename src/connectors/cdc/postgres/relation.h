// How to read the rows in the log. Before the rows of a table or a partition, the server sends a "relation" message
// with its columns, and a Relation says how to decode each.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/cdc/postgres/tables.h"

namespace tablecast::connect::postgres {

struct Relation {
  struct Field {
    bool is_excluded = false;  // Then only `is_key` is set.
    bool is_key = false;
    std::size_t column = 0;  // A partition may have its columns in another order than its table.
    Oid sent_as = 0;
    std::string cast;  // That the server must apply, if any.
    db::SqlType type;  // After that.
    ColumnType frame;  // What it is decoded as, whatever its override.
  };

  std::size_t slot = 0;
  FeedTable described;
  std::vector<Field> fields;  // In the log's order.
  bool has_casts = false;
  // The columns that the log has of an old row that is not whole. None unless they tell which row it is.
  std::vector<std::size_t> identity;
  std::string message;  // That described it.

  // With the types that a query would give. Throws `diverged` if one has been dropped since.
  static Relation of(FeedClient& client, const Table& table, const std::vector<TableColumn>& columns);
};

// One value of a row in the log.
struct Cell {
  char kind;  // Null, unchanged, text or binary.
  std::string_view bytes;

  bool has_value() const { return kind == 't' || kind == 'b'; }
};

// These take from the front of `in`.
void take_row_start(std::string_view& in, const Relation& relation);
Cell take_cell(std::string_view& in);

// Has the server cast values whose binary form only it can read, as a snapshot's query does. Many go in one round trip.
class ServerCasts {
 public:
  explicit ServerCasts(FeedClient& client) : client_(client) {}

  void add(const Relation::Field& field, std::string_view bytes, bool is_binary);
  // Casts all that was added since the last call.
  void run();
  // Its results in order, in binary. They are valid until the next run().
  std::string_view next();

 private:
  FeedClient& client_;
  std::vector<std::string> values_;
  std::vector<std::string> casts_;
  std::vector<Oid> types_;
  std::vector<int> formats_;
  std::vector<db::postgres::Result> results_;
  std::size_t taken_ = 0;
};

}  // namespace tablecast::connect::postgres
