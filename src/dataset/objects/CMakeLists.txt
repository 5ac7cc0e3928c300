tablecast_layer(
  SOURCES call.cpp group_commit.cpp objects.cpp page.cpp paging_token.cpp query.cpp sort_order.cpp working_set.cpp
  EXPOSES dataset/location
  USES dataset/filter
  LIBRARIES PkgConfig::sodium)
