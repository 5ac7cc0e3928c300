// The binary log is a series of events. This reads what they all share (headers, checksums and compression), and the
// two that hold no rows: the start of a transaction, and an SQL statement.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "connectors/cdc/mysql/charset.h"
#include "connectors/cdc/mysql/log_bytes.h"
#include "connectors/cdc/mysql/position.h"
#include "connectors/cdc/mysql/statement.h"

namespace tablecast::connect::mysql {

enum class EventType : std::uint8_t {
  query = 2,
  format = 15,
  commit = 16,
  load_query = 18,
  table_map = 19,
  insert_v1 = 23,
  update_v1,
  delete_v1,
  incident,
  insert = 30,
  update,
  remove,
  gtid,
  anonymous_gtid,
  xa_prepare = 38,
  partial_update,
  zstd_transaction,
  tagged_gtid = 42,
  mariadb_gtid = 162,
  zlib_query = 165,
  zlib_insert,
  zlib_update,
  zlib_delete,
};

struct Event {
  EventType type;
  std::int64_t seconds;
  std::uint64_t server;
  bool may_be_ignored;  // It changes no table.
  std::string_view body;

  static Event parse(std::string_view bytes, bool has_checksum);
};

// Whether a format event says that its file's events, and it too, end in a checksum.
bool announces_checksums(std::string_view format_event);

// Unpacks one event at a time.
void for_each_packed_event(const Event& zstd_transaction, const std::function<void(const Event&)>& visit);
// The end of one of MariaDB's compressed events.
std::string inflated(std::string_view bytes);

struct TransactionStart {
  Gtid gtid;
  std::int64_t committed;  // In microseconds.
  bool has_begun = false;  // Otherwise it is one statement, unless that is BEGIN.

  static TransactionStart parse(const Event& gtid);
};

Statement read_statement(const Event& query, Charsets& charsets);

}  // namespace tablecast::connect::mysql
