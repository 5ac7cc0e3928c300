tablecast_layer(
  SOURCES erase.cpp erase_reach.cpp retention.cpp upkeep.cpp
  EXPOSES engine events
  USES engine/reading)
