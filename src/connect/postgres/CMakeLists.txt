pkg_check_modules(libpq REQUIRED IMPORTED_TARGET GLOBAL libpq)
target_sources(tablecast_connect PRIVATE binary.cpp client.cpp loader.cpp postgres.cpp reader.cpp types.cpp
  source_dialect.cpp write_dialect.cpp
  feed/belongings.cpp feed/connection.cpp feed/decoder.cpp feed/feed.cpp feed/log_stream.cpp feed/position.cpp
  feed/relation.cpp feed/requirements.cpp feed/server_casts.cpp feed/slot.cpp feed/snapshot.cpp feed/start.cpp
  feed/tables.cpp feed/deferred_keys.cpp feed/layout.cpp feed/timeline.cpp)
target_link_libraries(tablecast_connect PRIVATE PkgConfig::libpq)
