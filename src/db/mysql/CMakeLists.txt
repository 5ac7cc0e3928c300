tablecast_layer(
  FAST client.cpp loader.cpp mysql.cpp reader.cpp source_dialect.cpp tls.cpp types.cpp write_dialect.cpp
  EXPOSES db
  LIBRARIES ${CMAKE_DL_LIBS} OpenSSL::Crypto OpenSSL::SSL PkgConfig::mariadb)
