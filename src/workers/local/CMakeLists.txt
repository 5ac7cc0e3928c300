tablecast_layer(
  SOURCES handover.cpp local_executor.cpp
  EXPOSES workers)
