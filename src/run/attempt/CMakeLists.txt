tablecast_layer(
  SOURCES courier.cpp runner.cpp scratch_pool.cpp sync.cpp
  EXPOSES run
  USES connectors run/stream workers/local workers/ray)
