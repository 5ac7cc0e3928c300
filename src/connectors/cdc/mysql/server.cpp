#include "connectors/cdc/mysql/server.h"

#include "base/text.h"

namespace tablecast::connect::mysql {

Server::Server(const Session& session)
    : session_(session),
      client_(address_of(session.connection), session.stop),
      charsets_([this](const std::string& query) { return client_.select(query); }) {
  client_.set_up_session();
  // A snapshot may take hours, and this connection may then be idle for days.
  client_.execute(R"(SET wait_timeout = 31536000, net_write_timeout = 600 /*!50708 , max_execution_time = 0 */
    /*M! , max_statement_time = 0 */ /*!80030 , show_gipk_in_create_table_and_information_schema = ON */)");
  for (const auto& row : client_.select(R"(SHOW GLOBAL VARIABLES WHERE variable_name LIKE 'binlog%' OR variable_name IN
    ('version', 'server_id', 'server_uuid', 'log_bin', 'gtid_mode', 'gtid_slave_pos', 'log_slave_updates',
     'log_replica_updates', 'lower_case_table_names', 'innodb_native_foreign_keys'))")) {
    settings_[row.at(0)] = row.at(1);
  }
}

Server::~Server() {
  if (session_.stop.stop_requested() && (client_.handle()->server_status & SERVER_STATUS_IN_TRANS) != 0) {
    end_on_server(client_);
  }
}

std::string Server::setting(const std::string& name) const {
  const auto found = settings_.find(name);
  return found == settings_.end() ? "" : found->second;
}

GtidSet Server::committed() {
  return GtidSet::parse(ask(is_mariadb() ? "SELECT @@global.gtid_binlog_pos" : "SELECT @@global.gtid_executed"));
}

GtidSet Server::logged() {
  if (is_mariadb()) return committed();
  // In this order, as an id moves from the first to the second.
  const auto owned = ask("SELECT @@global.gtid_owned");
  return GtidSet::parse(owned + ',' + committed().text());
}

GtidSet Server::purged() {
  if (!is_mariadb()) return GtidSet::parse(ask("SELECT @@global.gtid_purged"));
  return GtidSet::parse(ask(formatted("SELECT BINLOG_GTID_POS({}, 4)", literal(ask("SHOW BINARY LOGS")))));
}

std::int64_t Server::time() { return parse_integer(ask("SELECT FLOOR(UNIX_TIMESTAMP(NOW(6)) * 1000000)")).value_or(0); }

}  // namespace tablecast::connect::mysql
