tablecast_layer(
  SOURCES sql_names.cpp sql_query.cpp table_diff.cpp table_reading.cpp
  EXPOSES engine
  LIBRARIES Arrow::arrow_shared)
