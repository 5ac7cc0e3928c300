#include "connect/mysql/binlog/position.h"

#include "base/encoding.h"
#include "base/error.h"
#include "base/text.h"

namespace tablecast::connect::mysql {

Position Position::parse(std::string_view text) {
  const auto fields = split(text, ";");
  if (fields.size() != 6 || fields[0] != "binlog" || !parse_integer(fields[2])) {
    fail(Code::diverged, "The stored position is not one in a binary log");
  }
  Position position{GtidSet::parse(fields[1]), *parse_integer(fields[2]), std::string(fields[3])};
  for (const auto table : split(fields[4], " ")) {
    if (!table.empty()) position.tables.emplace_back(table);
  }
  for (const auto transaction : split(fields[5], " ")) {
    if (!transaction.empty()) position.prepared.emplace(transaction);
  }
  return position;
}

std::string Position::text() const {
  return "binlog;" + gtids.text() + ';' + std::to_string(time) + ';' + server + ';' + join(tables, " ") + ';' +
         join({prepared.begin(), prepared.end()}, " ");
}

std::string short_name(std::string_view name) { return content_hash(name).substr(0, 12); }

}  // namespace tablecast::connect::mysql
