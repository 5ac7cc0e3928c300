tablecast_layer(
  FAST client.cpp connector_dialects.cpp loader.cpp mysql.cpp reader.cpp types.cpp
  EXPOSES db
  LIBRARIES ${CMAKE_DL_LIBS} OpenSSL::Crypto OpenSSL::SSL PkgConfig::mariadb)
