tablecast_layer(
  SOURCES driver.cpp ray_executor.cpp
  EXPOSES workers)
