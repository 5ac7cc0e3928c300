pkg_check_modules(libpq REQUIRED IMPORTED_TARGET GLOBAL libpq)
target_sources(tablecast_connect PRIVATE binary.cpp client.cpp loader.cpp postgres.cpp reader.cpp types.cpp)
target_link_libraries(tablecast_connect PRIVATE PkgConfig::libpq)
