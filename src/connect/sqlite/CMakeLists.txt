target_sources(tablecast_connect PRIVATE database.cpp reader.cpp sqlite.cpp types.cpp write_dialect.cpp)
target_link_libraries(tablecast_connect PRIVATE PkgConfig::sqlite)
