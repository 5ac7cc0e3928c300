#include "catalog/feeds.h"

#include <algorithm>

namespace tablecast::catalog {
namespace {

Leftover read_leftover(Query& row) {
  return {row.read<FunctionKey>(),
          row.read<std::optional<ConnectionKey>>(),
          {row.read<std::string>(), row.read<std::string>()},
          row.read<std::string>()};
}

}  // namespace

void Feeds::describe(FunctionKey function, std::optional<ConnectionKey> connection, const ConnectorUse& connector) {
  database_.execute(R"(REPLACE INTO earlier_feeds SELECT function, connection, connector, options FROM feed_notes
    WHERE function = ? AND connection NOT NULL AND connection IS NOT ? AND connector <> '' AND notes <> '')",
                    function, connection);
  database_.execute("REPLACE INTO feed_notes VALUES (?, ?, ?, ?, ?)", function, connection, connector.type,
                    connector.options, notes(function));
}

std::string Feeds::notes(FunctionKey function) {
  return database_.value<std::string>("SELECT notes FROM feed_notes WHERE function = ?", function).value_or("");
}

void Feeds::set_notes(FunctionKey function, const std::string& notes) {
  database_.execute("UPDATE feed_notes SET notes = ? WHERE function = ?", notes, function);
}

std::vector<Leftover> Feeds::leftovers(const std::vector<FunctionKey>& streams) {
  auto rows = database_.rows(read_leftover, "SELECT function, connection, connector, options, notes FROM feed_notes");
  std::erase_if(rows, [&](const Leftover& row) { return std::ranges::contains(streams, row.function); });
  return rows;
}

void Feeds::forget(FunctionKey function) {
  forget_earlier(function);
  database_.execute("DELETE FROM feed_notes WHERE function = ?", function);
}

std::vector<Leftover> Feeds::earlier(FunctionKey function) {
  return database_.rows(read_leftover, R"(SELECT function, e.connection, e.connector, e.options, notes
    FROM earlier_feeds AS e JOIN feed_notes USING (function) WHERE function = ? ORDER BY e.connection DESC)",
                        function);
}

void Feeds::forget_earlier(FunctionKey function) {
  database_.execute("DELETE FROM earlier_feeds WHERE function = ?", function);
}

std::string Feeds::position(FunctionKey function) {
  return database_.value<std::string>("SELECT source_position FROM function_states WHERE function = ?", function)
      .value_or("");
}

bool Feeds::move_position(FunctionKey function, const std::string& from, const std::string& to) {
  if (position(function) != from) return false;
  database_.execute("UPDATE function_states SET source_position = ? WHERE function = ?", Bytes{to}, function);
  return true;
}

}  // namespace tablecast::catalog
