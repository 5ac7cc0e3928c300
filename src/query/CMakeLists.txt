tablecast_layer(query FAST
  SOURCES sql_quoting.cpp
  USES store
  LIBRARIES Arrow::arrow_shared)
