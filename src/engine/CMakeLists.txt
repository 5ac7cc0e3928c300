tablecast_layer(
  SOURCES engine.cpp store_setup.cpp streams.cpp
  EXPOSES engine/scheduling run/attempt run/stream
  USES connectors)
