#include "connectors/cdc/mysql/retention.h"

#include <optional>

namespace tablecast::connect::mysql {
namespace {

constexpr std::string_view rds_setting = "binlog retention hours";

// Empty if it is NULL. An account may have the right to call the procedure, or to read the table behind it.
std::optional<std::string> rds_hours(Client& client) {
  for (const auto* query : {"CALL mysql.rds_show_configuration", "SELECT name, value FROM mysql.rds_configuration"}) {
    try {
      for (const auto& row : client.select(query)) {
        if (row.at(0) == rds_setting) return row.at(1);
      }
    } catch (const sql::SqlError& error) {
      if (error.is_passing()) throw;
    }
  }
  return std::nullopt;
}

}  // namespace

Retention log_retention(Server& server) {
  // RDS and Aurora purge the log from outside, whatever the server's own settings say.
  const auto hours = rds_hours(server.client());
  if (hours && !hours->empty() && *hours != "0") return {formatted("'{}' is {}", rds_setting, *hours)};
  if (hours || server.ask("SELECT @@basedir").starts_with("/rdsdbbin/")) {
    return {formatted("'{0}' {1} RDS and Aurora may purge the log within minutes. A stream that is down for longer "
                      "then needs a new snapshot. Run: CALL mysql.rds_set_configuration('{0}', 168)",
                      rds_setting, hours ? "is not set, so" : "cannot be read by this account. Unless it is set,"),
            true};
  }
  if (server.setting("binlog_expire_logs_auto_purge") == "OFF") return {"binlog_expire_logs_auto_purge is OFF"};
  const auto seconds = server.setting("binlog_expire_logs_seconds");
  if (!seconds.empty()) return {"binlog_expire_logs_seconds is " + seconds};
  return {"expire_logs_days is " + server.ask("SELECT @@global.expire_logs_days")};
}

}  // namespace tablecast::connect::mysql
