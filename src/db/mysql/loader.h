// The two ways to add many rows. With LOCAL, a server turns errors into warnings, so both treat warnings as errors.
#pragma once

#include <cstddef>
#include <span>

#include "db/mysql/client.h"
#include "db/session.h"

namespace tablecast::connect::mysql {

struct Load {
  const sql::SqlSession& session;  // Quotes the names.
  const sql::TableName& table;
  std::span<const sql::SqlColumn> columns;
  const sql::RowFeed& feed;
};

// "(1,'a')", after a comma unless it is the first.
void append_insert_row(std::string& out, sql::Row row);

// One LOAD DATA LOCAL, fed from memory.
void load_as_data(Client& client, const Load& load);
// Multi-row INSERTs, for a server with local_infile off.
void load_as_inserts(Client& client, const Load& load, std::size_t packet_bytes);

}  // namespace tablecast::connect::mysql
