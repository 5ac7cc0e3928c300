tablecast_layer(
  SOURCES ray_executor.cpp
  EXPOSES workers)
