// Reads the TABLE_MAP event that comes before a table's rows in the binary log. It describes the columns as they were
// then, whatever they are now.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "connect/change_feed.h"
#include "connectors/cdc/column_choices.h"
#include "connectors/cdc/mysql/charset.h"
#include "connectors/cdc/mysql/log_bytes.h"
#include "db/table_name.h"

namespace tablecast::connect::mysql {

// MariaDB's types that the log shows as plain BINARY, and a SELECT as text.
enum class Disguise { none, uuid, inet4, inet6 };

struct WatchedTable {
  db::TableName name;  // With its database, and in lower case if the server ignores case.
  FeedTable current;   // From the server's catalog, with the choices applied.
  std::map<std::string, Disguise> disguises;
  cdc::ColumnChoices choices;
  bool is_skipped = false;  // A snapshot is to come in the place of its changes.
};

struct LogColumn {
  std::string name;
  unsigned type = 0;  // A MYSQL_TYPE.
  // Bytes at most of a string; bits of a BIT; digits of a decimal; bytes of an ENUM, a SET or a BLOB's length.
  unsigned size = 0;
  unsigned decimals = 0;  // Of a decimal or a time.
  bool is_unsigned = false;
  bool is_key = false;
  bool is_hidden = false;      // No SELECT can read it, or it is excluded.
  Charset* charset = nullptr;  // Null for bytes.
  std::vector<std::string> labels;
  Disguise disguise = Disguise::none;
  std::optional<ColumnType> wanted;  // Its override.
};

// From a TABLE_MAP event, after the table's name.
std::vector<LogColumn> read_table_map(ByteReader in, const WatchedTable& table, bool is_mariadb, Charsets& charsets);

// With the types that read_query() gives for the same columns.
FeedTable describe(const std::vector<LogColumn>& columns);

}  // namespace tablecast::connect::mysql
