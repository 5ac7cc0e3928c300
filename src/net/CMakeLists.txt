tablecast_layer(
  SOURCES certificates.cpp
  USES base)
