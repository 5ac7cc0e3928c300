#include "connectors/cdc/mysql/feed.h"
#include "connectors/cdc/postgres/feed.h"
#include "dataset/location/log_feed.h"

namespace tablecast::dataset {

using namespace connect;

const LocationLog postgres_log{
    .check = [](const Session& session, const std::string& name) { postgres::check_capture(session, name); },
    .feed =
        [](std::vector<sql::TableName> tables, const std::string& name, const std::string& until) {
          return postgres::make_feed({.tables = std::move(tables),
                                      .slot = name,
                                      .publication = name,
                                      .mirror = true,
                                      .loads_new_tables = false,
                                      .until = until});
        }};

const LocationLog mysql_log{
    .check = [](const Session& session, const std::string& /*name*/) { check_mysql_feed(session); },
    .feed =
        [](std::vector<sql::TableName> tables, const std::string& /*name*/, const std::string& until) {
          return mysql_feed({.tables = std::move(tables),
                             .start_from = MysqlFeedOptions::Start::tail,
                             .shape = FeedShape::mirror,
                             .until = until});
        }};

}  // namespace tablecast::dataset
