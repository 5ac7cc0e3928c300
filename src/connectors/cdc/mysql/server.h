// The source, as plain queries see it: its settings, its tables and how far its log goes.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "connectors/cdc/mysql/decoder.h"
#include "db/mysql/client.h"

namespace tablecast::connect::mysql {

class Server {
 public:
  explicit Server(const Session& session);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  const Session& session() const { return session_; }
  Client& client() { return client_; }
  Charsets& charsets() { return charsets_; }
  std::string ask(const std::string& query) { return client_.select(query).at(0).at(0); }
  // As it was on connecting. Empty if this server has no such variable.
  std::string setting(const std::string& name) const;
  bool is_mariadb() const { return setting("version").contains("MariaDB"); }
  std::string identity() const { return setting(is_mariadb() ? "server_id" : "server_uuid"); }

  // On MySQL, a snapshot that starts later sees all of these.
  GtidSet committed();
  // Also those that are just being committed. A snapshot that started earlier sees no others.
  GtidSet logged();
  // Those that are no longer in its log.
  GtidSet purged();
  std::int64_t time();

 private:
  const Session& session_;
  Client client_;
  Charsets charsets_;
  std::map<std::string, std::string> settings_;
};

}  // namespace tablecast::connect::mysql
