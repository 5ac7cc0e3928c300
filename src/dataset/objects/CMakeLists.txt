tablecast_layer(
  SOURCES call.cpp objects.cpp query.cpp working_set.cpp
  EXPOSES dataset/location
  USES dataset/filter
  LIBRARIES PkgConfig::sodium)
