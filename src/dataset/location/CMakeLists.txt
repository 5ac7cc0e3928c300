tablecast_layer(
  SOURCES commit_watch.cpp embedded_columns.cpp embedded_triggers.cpp kinds.cpp layout.cpp link_pool.cpp location.cpp
          log_feed.cpp log_position.cpp logs.cpp migration.cpp migration_plan.cpp mysql.cpp outbox.cpp outbox_feed.cpp
          packed_row.cpp postgres.cpp server_link.cpp snapshot.cpp snowflake/bulk_session.cpp
          snowflake/deferring_session.cpp snowflake/packed_sql.cpp snowflake/pending_edits.cpp snowflake/snowflake.cpp
          snowflake/streams.cpp state_table.cpp writing.cpp
  FAST embedded.cpp kept_row.cpp link.cpp logged_objects.cpp
  EXPOSES dataset/schema db/snowflake
  USES connectors/cdc/mysql connectors/cdc/postgres db/sqlite
  LIBRARIES PkgConfig::libpq PkgConfig::sqlite)
