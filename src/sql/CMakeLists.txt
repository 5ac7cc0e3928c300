tablecast_layer(
  SOURCES sql_syntax.cpp
  FAST duckdb_api.cpp duckdb_feed.cpp duckdb_pool.cpp duckdb_result.cpp sql_decimals.cpp sql_engine.cpp sql_quoting.cpp
       sql_watchdog.cpp
  EXPOSES store/parquet
  LIBRARIES ${CMAKE_DL_LIBS} Arrow::arrow_shared ArrowCompute::arrow_compute_shared)
