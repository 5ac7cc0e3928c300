target_sources(tablecast_connect PRIVATE
  file_destination.cpp file_source.cpp format_choice.cpp paths.cpp read_history.cpp)
target_link_libraries(tablecast_connect PRIVATE PkgConfig::xxhash)
