tablecast_layer(
  SOURCES gc.cpp
  EXPOSES engine)
