tablecast_layer(
  FAST connector.cpp
  EXPOSES value)
