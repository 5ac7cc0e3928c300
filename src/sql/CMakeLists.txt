tablecast_layer(
  SOURCES protocol.cpp sql_engine.cpp
  EXPOSES store/parquet)
