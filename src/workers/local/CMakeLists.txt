tablecast_layer(
  SOURCES local_executor.cpp
  EXPOSES workers)
