tablecast_layer(
  FAST cursor.cpp cursor_state.cpp unseen_rows.cpp
  LIGHT databases.cpp destination.cpp named_query.cpp source.cpp
  EXPOSES db
  USES db/mysql db/postgres db/sqlite
  LIBRARIES PkgConfig::xxhash)
