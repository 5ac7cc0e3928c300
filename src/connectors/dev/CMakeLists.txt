tablecast_layer(
  FAST dev.cpp
  EXPOSES connect
  LIBRARIES Arrow::arrow_shared)
