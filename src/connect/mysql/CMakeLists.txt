pkg_check_modules(mariadb REQUIRED IMPORTED_TARGET GLOBAL libmariadb)
pkg_check_modules(openssl REQUIRED IMPORTED_TARGET GLOBAL openssl)
target_sources(tablecast_connect PRIVATE client.cpp loader.cpp mysql.cpp reader.cpp tls.cpp types.cpp
  source_dialect.cpp write_dialect.cpp)
target_link_libraries(tablecast_connect PRIVATE PkgConfig::mariadb PkgConfig::openssl)
add_subdirectory(binlog)
