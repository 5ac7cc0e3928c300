tablecast_layer(
  SOURCES graph.cpp planner.cpp
  EXPOSES model)
