tablecast_layer(
  LIGHT ctes.cpp origins.cpp stages.cpp
  SOURCES reach.cpp reach_graph.cpp refresh.cpp
  EXPOSES sql/worker
  LIBRARIES Arrow::arrow_shared libduckdb)
