// Turns the events of MySQL's binary log into changed rows of the watched tables, which are those that the feed
// follows. It does no I/O of its own, and trusts no byte.
//
// Whatever may have changed a watched table in a way that the log does not show throws `diverged`, naming it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "connectors/cdc/mysql/event.h"
#include "connectors/cdc/mysql/position.h"
#include "connectors/cdc/mysql/row_image.h"

namespace tablecast::connect::mysql {

struct Watch {
  std::vector<WatchedTable> tables;  // One for each slot.
  bool is_mariadb = false;
  bool ignores_case = false;  // In the names of databases and tables.
  bool logs_cascades = false;
};

struct LogListener {
  std::function<void(std::size_t slot, const FeedTable&)> describe;  // Before the first rows, and after a change.
  std::function<void(const Change&)> add;
  // A statement has dropped, reshaped, altered or replaced the table. `emptying` is the change that would empty it.
  std::function<void(Statement::Kind, const Change& emptying)> redefine;
  // A write that was logged as text, and names no watched table.
  std::function<void(const Statement&, const std::string& transaction)> write_elsewhere;
};

class Decoder {
 public:
  // `has_checksums` holds until the first format event. `watch` and `charsets` must outlive it.
  Decoder(const Watch& watch, Charsets& charsets, Position start, bool has_checksums, LogListener listener);

  // True if the event ends a transaction. One that the position already holds is checked, and gives no changes.
  bool read(std::string_view event);

  bool is_in_transaction() const { return transaction_.has_value(); }
  const Position& position() const { return position_; }
  // How many were read as null since the last call.
  std::int64_t take_impossible_dates() { return std::exchange(impossible_dates_, 0); }

 private:
  struct Transaction {
    TransactionStart start;
    std::string name;
    bool is_repeat = false;
    std::int64_t changes = 0;
    std::map<std::string, std::int64_t> savepoints;  // The changes before each.
    std::string xa_name;
    std::map<std::uint64_t, std::optional<std::size_t>> slots;  // By the log's own table ids.
  };
  struct Layout {
    std::string map;
    std::vector<LogColumn> columns;  // Empty until rows need them.
    Schema schema;
  };

  void handle(const Event& event);
  void begin(const TransactionStart& start);
  void end();
  void prepare(bool commits_too);
  void run(const Statement& statement);
  void run_on_tables(const Statement& statement);
  void follow_hidden(std::size_t slot, const Statement& statement);
  Statement::Kind effect_on(std::size_t slot, const Statement& statement);
  void map_table(ByteReader in);
  void read_rows(const Event& event, ChangeOp op);
  void add_rows(const Event& event, ByteReader in, Change change);
  bool matches(std::size_t slot, std::string_view database, std::string_view table) const;
  Change change_of(std::size_t slot, ChangeOp op) const;

  const Watch& watch_;
  Charsets& charsets_;
  Position position_;
  bool has_checksums_;
  LogListener listener_;
  std::vector<Layout> layouts_;
  std::optional<Transaction> transaction_;
  RowImage before_, after_;
  std::int64_t impossible_dates_ = 0;
};

}  // namespace tablecast::connect::mysql
