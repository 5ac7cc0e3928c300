tablecast_layer(
  FAST binary.cpp client.cpp connector_dialects.cpp postgres.cpp reader.cpp types.cpp
  EXPOSES db
  LIBRARIES PkgConfig::libpq)
