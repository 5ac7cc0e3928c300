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
  return database::as_source(db::mysql::connector("mysql:MySQLSrc"), db::mysql::driver(), db::mysql::source_dialect());
}
Connector mysql_destination() {
  return database::as_destination(db::mysql::connector("mysql:MySQLDest"), db::mysql::driver(),
                                  db::mysql::write_dialect);
}

Connector postgres_source() {
  return database::as_source(db::postgres::connector("postgres:PostgresSrc"), db::postgres::driver(),
                             db::postgres::source_dialect());
}

Connector postgres_destination() {
  return database::as_destination(db::postgres::connector("postgres:PostgresDest"), db::postgres::driver(),
                                  db::postgres::write_dialect);
}

Connector sqlite_source() {
  return database::as_source(db::sqlite::connector("sqlite:SQLiteSrc"), db::sqlite::driver(false),
                             db::sqlite::source_dialect());
}

Connector sqlite_destination() {
  auto connector = database::as_destination(db::sqlite::connector("sqlite:SQLiteDest"), db::sqlite::driver(true),
                                            db::sqlite::write_dialect);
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
