// What databases send to a change feed. An input is a series of messages, with a separator between them.
#include "base/encoding.h"
#include "base/text.h"
#include "connectors/cdc/mysql/binary_json.h"
#include "connectors/cdc/mysql/decoder.h"
#include "connectors/cdc/postgres/decoder.h"
#include "db/postgres/binary.h"
#include "db/postgres/types.h"
#include "recorded_binlogs.h"
#include "target.h"

namespace tablecast::fuzz {
namespace {

using namespace connect;
using namespace std::string_literals;

constexpr std::string_view separator = "\n--\n";

// Each in memory of its own, so that reading past its end shows.
void for_each_message(std::string_view input, const std::function<void(std::string_view)>& read) {
  for (const auto message : split(input, separator)) {
    const std::vector<char> copy(message.begin(), message.end());
    read({copy.data(), copy.size()});
  }
}

void read_binlog(std::string_view input, bool is_mariadb) {
  const mysql::Watch watch{{{{"shop", "t"}}}, is_mariadb};
  mysql::Charsets charsets(
      [](const std::string& query) { return db::TextRows{{query.contains("id = 63\n") ? "binary" : "utf8mb4", "4"}}; });
  const auto ignore = [](const auto&...) {};
  mysql::Decoder decoder(watch, charsets, {}, false, {ignore, ignore, ignore, ignore});
  for_each_message(input, [&](std::string_view event) { decoder.read(event); });
}

// Without checksums, which no mutation would get past.
std::string binlog_seed(std::string_view recorded) {
  const auto file = from_base64(recorded);
  std::vector<std::string> events;
  for (mysql::ByteReader in(std::string_view(file).substr(4)); !in.empty();) {
    const auto event = in.take(mysql::ByteReader(in.rest().substr(9)).little_endian(4));
    std::string& kept = events.emplace_back(event.substr(0, event.size() - 4));
    for (std::size_t i = 0; i < 4; ++i) kept[9 + i] = static_cast<char>(kept.size() >> (8 * i));
  }
  events.erase(events.begin());
  return join(events, separator);
}

class IgnoringSink final : public ChangeSink {
 public:
  void describe(std::size_t /*slot*/, const FeedTable& /*table*/) override {}
  void add(const Change& /*change*/) override {}
  void load(std::size_t /*slot*/, Scan /*rows*/) override {}
  void commit(std::string_view /*position*/) override {}
  void caught_up() override {}
  std::string durable_position() override { return {}; }
  void remember(const std::string& /*notes*/) override {}
};

constexpr Oid table_id = 20'000;

void read_pgoutput(std::string_view input) {
  postgres::FeedClient client;
  const postgres::FeedOptions options;
  const postgres::Started started{.tables = {{.shown = "t", .id = table_id, .keys = {"a"}, .parts = {{table_id}}}}};
  IgnoringSink sink;
  postgres::Decoder decoder(client, options, started, sink);
  for_each_message(input, [&](std::string_view message) { decoder.take_message(message); });
  decoder.flush();
}

std::string pgoutput_seed() {
  using namespace postgres;
  const std::string zeros(24, '\0');
  const std::map<Oid, std::string> cells{{db::postgres::oid::boolean, "\1"},
                                         {db::postgres::oid::int8, zeros.substr(0, 8)},
                                         {db::postgres::oid::text, "é"},
                                         {db::postgres::oid::date, zeros.substr(0, 4)},
                                         {db::postgres::oid::time, zeros.substr(0, 8)},
                                         {db::postgres::oid::timestamptz, zeros.substr(0, 8)},
                                         {db::postgres::oid::interval, zeros.substr(0, 16)},
                                         {db::postgres::oid::numeric, "\0\1\0\0\0\0\0\2\0\7"s},
                                         {db::postgres::oid::uuid, zeros.substr(0, 16)},
                                         {db::postgres::oid::jsonb, "\1{}"}};
  std::string id, columns, row;
  db::postgres::put(id, table_id);
  db::postgres::put(columns, static_cast<std::uint16_t>(cells.size()));
  row = columns;
  for (char name = 'a'; const auto& [type, bytes] : cells) {
    columns += {'\1', name++, '\0'};
    db::postgres::put(columns, type);
    db::postgres::put<std::int32_t>(columns, type == db::postgres::oid::numeric ? (12 << 16) + 2 + 4 : -1);
    db::postgres::put(row += 'b', static_cast<std::uint32_t>(bytes.size()));
    row += bytes;
  }
  const std::vector<std::string> messages{"B" + zeros.substr(0, 20),
                                          "R" + id + "public\0t\0f"s + columns,
                                          "I" + id + "N" + row,
                                          "U" + id + "O" + row + "N" + row,
                                          "D" + id + "O" + row,
                                          "T\0\0\0\1\0"s + id,
                                          "C\0"s + zeros};
  return join(messages, separator);
}

std::vector<std::string> damaged_pgoutput() {
  using db::postgres::put;
  std::string money_table = "R";  // The server would be asked to cast its values.
  put(money_table, table_id);
  const std::string insert = "I" + money_table.substr(1);
  put(money_table += "public\0t\0f\0\1\1a\0"s, db::postgres::oid::money);
  money_table += "\xff\xff\xff\xff";
  return {"", "T\xff\xff\xff\xff\0"s, "B\0\0\0\0\0\0\0\1\x7f"s + std::string(11, '\xff'),
          join({money_table, insert + "N\0\1?"s}, separator)};
}

}  // namespace

Targets log_targets() {
  using mysql::GtidSet;
  const auto read_json = [](std::string_view document) {
    std::string text;
    mysql::append_binary_json(text, document);
  };
  const auto read_gtids = [](std::string_view text) {
    const auto set = GtidSet::parse(text);
    require(GtidSet::parse(set.text()).contains(set), "A set of GTIDs does not survive its text");
    set.encoded();
  };
  return {
      {"pgoutput", {read_pgoutput, {pgoutput_seed()}, damaged_pgoutput()}},
      {"mysql_binlog", {[](std::string_view input) { read_binlog(input, false); }, {binlog_seed(recorded_mysql_log)}}},
      {"mariadb_binlog",
       {[](std::string_view input) { read_binlog(input, true); }, {binlog_seed(recorded_mariadb_log)}}},
      {"binlog_json", {read_json, {"\2\2\0\x0c\0\5\1\0\x0c\x0a\0\1x"s}}},
      {"binlog_statements",
       {[](std::string_view text) { mysql::Statement::parse(text, "shop"); },
        {"/*!50100 ALTER */ TABLE `a`.b RENAME TO c, DROP PARTITION p", "XA COMMIT X'01',X'',1", "truncate t -- x"}}},
      {"gtids", {read_gtids, {"0856669c-0042-11f2-bedb-02fc00000001:4-8:10:job:1", "0-1-10,1-2-3"}}},
  };
}

}  // namespace tablecast::fuzz
