tablecast_layer(
  FAST backend.cpp binary.cpp client.cpp connector_dialects.cpp postgres.cpp reader.cpp types.cpp
  EXPOSES db
  LIBRARIES PkgConfig::libpq)
