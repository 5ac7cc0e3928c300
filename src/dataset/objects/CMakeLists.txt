target_sources(tablecast_dataset PRIVATE ../objects.cpp call.cpp group_commit.cpp page.cpp paging_token.cpp
  query.cpp sort_order.cpp working_set.cpp)
target_link_libraries(tablecast_dataset PRIVATE PkgConfig::sodium)
