tablecast_layer(
  SOURCES link_pool.cpp location.cpp migration.cpp mysql.cpp outbox.cpp outbox_feed.cpp postgres.cpp server_link.cpp
          snowflake/packed_sql.cpp snowflake/sessions.cpp snowflake/snowflake.cpp snowflake/streams.cpp state_table.cpp
          write_transaction.cpp
  FAST embedded.cpp link.cpp log_feed.cpp stored_row.cpp
  EXPOSES dataset/schema db
  USES connectors/cdc/mysql connectors/cdc/postgres db/mysql db/postgres db/snowflake db/sqlite
  LIBRARIES PkgConfig::libpq PkgConfig::sqlite)
