tablecast_layer(
  SOURCES aws_protocol.cpp s3_client.cpp sns_client.cpp sts_client.cpp
  EXPOSES net/http
  LIBRARIES OpenSSL::Crypto PkgConfig::curl)
