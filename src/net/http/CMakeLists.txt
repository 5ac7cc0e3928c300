tablecast_layer(
  SOURCES http_client.cpp jwt.cpp rest_client.cpp
  EXPOSES base
  USES net
  LIBRARIES OpenSSL::Crypto PkgConfig::curl)
