// Adds many rows to a MySQL table: with LOAD DATA LOCAL, which streams them from the client, or else with INSERTs.
// The server turns the errors of such a load into warnings, so both ways treat warnings as errors.
#pragma once

#include <cstddef>
#include <span>

#include "db/mysql/client.h"
#include "db/session.h"

namespace tablecast::db::mysql {

struct Load {
  const SqlSession& session;  // Quotes the names.
  const TableName& table;
  std::span<const SqlColumn> columns;
  const RowFeed& feed;
};

// "(1,'a')", after a comma unless it is the first.
void append_insert_row(std::string& out, Row row);

// One LOAD DATA LOCAL, fed from memory.
void load_as_data(Client& client, const Load& load);
// Multi-row INSERTs, for a server with local_infile off.
void load_as_inserts(Client& client, const Load& load, std::size_t packet_bytes);

}  // namespace tablecast::db::mysql
