#include "connectors/cdc/mysql/position.h"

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
    if (table.empty()) continue;
    auto parts = split(table, ":");
    parts.resize(4);
    position.tables.push_back({std::string(parts[0]), std::string(parts[1]), std::string(parts[2])});
    for (const auto name : split(parts[3], ",")) {
      if (!name.empty()) position.tables.back().hidden.insert(from_base64(name));
    }
  }
  for (const auto transaction : split(fields[5], " ")) {
    if (!transaction.empty()) position.prepared.emplace(transaction);
  }
  return position;
}

std::string Position::text() const {
  auto text = "binlog;" + gtids.text() + ';' + std::to_string(time) + ';' + server + ';';
  for (const auto& table : tables) {
    text += table.name;
    if (!table.choices.empty() || !table.lost_names.empty() || !table.hidden.empty()) {
      text += ':' + table.choices + ':' + table.lost_names + ':';
      for (const auto& name : table.hidden) text += to_base64(name) + ',';
    }
    text += ' ';
  }
  return text + ';' + join({prepared.begin(), prepared.end()}, " ");
}

std::string short_name(std::string_view name) { return content_hash(name).substr(0, 12); }

}  // namespace tablecast::connect::mysql
