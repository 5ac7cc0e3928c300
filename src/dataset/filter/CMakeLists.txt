tablecast_layer(
  SOURCES filter.cpp number.cpp parser.cpp pattern.cpp tokens.cpp
  EXPOSES dataset/schema
  LIBRARIES OpenSSL::Crypto PkgConfig::utf8proc)
