tablecast_layer(
  SOURCES backoff.cpp certificates.cpp
  USES base)
