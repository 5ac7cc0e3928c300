tablecast_layer(query FAST
  SOURCES duckdb_api.cpp duckdb_feed.cpp duckdb_pool.cpp duckdb_result.cpp sql_decimals.cpp sql_engine.cpp sql_quoting.cpp
          sql_syntax.cpp sql_watchdog.cpp
          alignment.cpp conversion.cpp diff.cpp fingerprint.cpp hash_files.cpp
          key_index.cpp keys.cpp net_change.cpp partitions.cpp pick_rows.cpp projection.cpp row_guard.cpp
          row_hash.cpp
  USES store
  LIBRARIES Arrow::arrow_shared ${CMAKE_DL_LIBS})
# It touches no rows, and optimising its JSON parser would only lengthen the build.
set_source_files_properties(sql_syntax.cpp PROPERTIES COMPILE_OPTIONS -O1)
