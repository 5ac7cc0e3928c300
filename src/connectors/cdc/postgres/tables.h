// What PostgreSQL's catalog says of a feed's tables: their columns, keys, partitions and publications. Reading it takes
// no lock on them.
#pragma once

#include <string>
#include <vector>

#include "connectors/cdc/postgres/connection.h"
#include "connectors/cdc/postgres/feed.h"

namespace tablecast::connect::postgres {

struct TableColumn {
  std::string name;
  Oid type = 0;
  int modifier = 0;
  bool operator==(const TableColumn&) const = default;
};

// Where rows are kept: a plain table itself, or a partition. The log names these, and not the partitioned table, as
// only so does it tell of a truncated partition, or of one that does not log its old rows.
struct Part {
  Oid id = 0;
  std::string name;  // As SQL spells it.
  bool is_logged = false;
  bool logs_old_rows = false;
  bool is_owned = false;
  bool operator==(const Part&) const = default;
};

// One way in which some publication holds a table, or a part of it.
struct Listing {
  std::string publication;
  std::string stamp;  // Differs once the table has been taken out, or the publication's options have been set.
  bool has_all_parts = false;
  bool has_column_list = false;
  bool has_row_filter = false;
  bool has_all_operations = false;
  bool has_old_rows = false;  // Updates or deletes.
  bool hides_parts = false;
  bool lacks_generated_columns = false;
  bool operator==(const Listing&) const = default;
};

struct Table {
  std::string shown;
  Oid id = 0;        // None if there is no such table.
  std::string name;  // As SQL spells it.
  bool is_partitioned = false;
  bool is_owned = false;
  bool is_readable = false;
  bool hides_rows = false;           // By row-level security.
  std::vector<TableColumn> columns;  // Those that the log can carry.
  std::vector<std::string> virtual_columns;
  std::vector<std::string> unlogged_columns;  // Stored generated ones, before PostgreSQL 18.
  std::vector<std::string> keys;
  std::vector<Part> parts;
  std::vector<Listing> listings;
  bool defers_keys = false;
  cdc::ColumnChoices choices;

  // How `publication` gives every change to the table. Null if it does not.
  const Listing* whole_listing(const std::string& publication) const;
  bool operator==(const Table&) const = default;
};

using Tables = std::vector<Table>;

// Opens a recursive WITH that names `wanted`, the tables by slot, and `below`, those with their partitions.
std::string with_tables(const FeedOptions& options);
std::vector<std::string> names_of(const std::vector<TableColumn>& columns);

Tables read_tables(FeedClient& client, const FeedOptions& options);
// Throws `unavailable`, so that the feed starts again, if the catalog no longer says this.
void expect_tables(FeedClient& client, const FeedOptions& options, const Tables& tables);

}  // namespace tablecast::connect::postgres
