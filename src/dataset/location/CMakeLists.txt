# What touches every value.
set(per_value ../object_value.cpp kept_row.cpp link.cpp logged_objects.cpp embedded.cpp)
set_source_files_properties(${per_value} TARGET_DIRECTORY tablecast_dataset PROPERTIES COMPILE_OPTIONS "${full_speed}")

target_sources(tablecast_dataset PRIVATE ${per_value}
  ../location.cpp ../object_json.cpp commit_watch.cpp embedded_columns.cpp embedded_triggers.cpp kinds.cpp layout.cpp
  log_feed.cpp log_position.cpp logs.cpp
  migration.cpp migration_plan.cpp mysql.cpp outbox.cpp outbox_feed.cpp packed_row.cpp postgres.cpp server_link.cpp
  site.cpp snapshot.cpp state_table.cpp turns.cpp writing.cpp)
target_link_libraries(tablecast_dataset PRIVATE PkgConfig::sqlite)
add_subdirectory(snowflake)
