tablecast_layer(
  SOURCES evaluation.cpp filter.cpp fraction.cpp number.cpp parser.cpp pattern.cpp restrictions.cpp tokens.cpp
          typing.cpp
  EXPOSES dataset/schema
  LIBRARIES OpenSSL::Crypto PkgConfig::utf8proc)
