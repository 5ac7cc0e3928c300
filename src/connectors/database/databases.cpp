#include "connectors/database/databases.h"

#include <unistd.h>

#include "base/error.h"
#include "connectors/database/sql_connector.h"
#include "db/mysql/connector_dialects.h"
#include "db/mysql/mysql.h"
#include "db/postgres/connector_dialects.h"
#include "db/postgres/postgres.h"
#include "db/sqlite/connector_dialects.h"
#include "db/sqlite/sqlite.h"

namespace tablecast::connect {

Connector mysql_source() {
  return sql::as_source(mysql_connector("mysql:MySQLSrc"), mysql_driver(), mysql::source_dialect());
}
Connector mysql_destination() {
  return sql::as_destination(mysql_connector("mysql:MySQLDest"), mysql_driver(), mysql::write_dialect);
}

Connector postgres_source() {
  return sql::as_source(postgres_connector("postgres:PostgresSrc"), postgres_driver(), postgres::source_dialect());
}

Connector postgres_destination() {
  return sql::as_destination(postgres_connector("postgres:PostgresDest"), postgres_driver(), postgres::write_dialect);
}

Connector sqlite_source() {
  return sql::as_source(sqlite_connector("sqlite:SQLiteSrc"), sqlite_driver(false), sqlite::source_dialect());
}

Connector sqlite_destination() {
  auto connector =
      sql::as_destination(sqlite_connector("sqlite:SQLiteDest"), sqlite_driver(true), sqlite::write_dialect);
  connector.check = [check_file = connector.check](const Session& session) {
    const Path path = session.connection.get("path");
    std::error_code unreachable;
    if (exists(path, unreachable)) return check_file(session);
    Path folder = path.parent_path();
    while (!exists(folder, unreachable)) folder = folder.parent_path();
    if (!is_directory(folder) || access(folder.c_str(), W_OK | X_OK) != 0) {
      fail(Code::invalid, "{} cannot be created: {} is not a folder that the server may write to", path.string(),
           folder.string());
    }
    return formatted("The first delivery will create {}", path.string());
  };
  return connector;
}

}  // namespace tablecast::connect
