#include "dataset/location/kinds.h"

#include <array>

#include "base/error.h"
#include "base/text.h"
#include "dataset/location/log_feed.h"
#include "dataset/location/outbox_feed.h"

namespace tablecast::dataset {
namespace {

constexpr auto kinds = std::to_array<LocationKind>({
    {.type = "embedded", .is_embedded = true, .connect = connect_embedded, .feed = outbox_feed},
    {.type = "postgres",
     .connector = "postgres:PostgresDest",
     .is_server = true,
     .connect = connect_postgres,
     .feed = log_feed,
     .log = &postgres_log},
    {.type = "mysql",
     .connector = "mysql:MySQLDest",
     .is_server = true,
     .connect = connect_mysql,
     .feed = log_feed,
     .log = &mysql_log},
    {.type = "snowflake", .connector = "snowflake:SnowflakeDest", .connect = connect_snowflake, .feed = snowflake_feed},
});

}  // namespace

const LocationKind& location_kind(std::string_view type) {
  std::vector<std::string> types;
  for (const auto& kind : kinds) {
    if (kind.type == type) return kind;
    types.emplace_back(kind.type);
  }
  fail(Code::invalid, "'{}' is not a type of location. Use one of {}", type, join(types, ", "));
}

}  // namespace tablecast::dataset
