tablecast_layer(
  SOURCES retention.cpp upkeep.cpp
  EXPOSES engine)
