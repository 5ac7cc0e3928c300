tablecast_layer(
  FAST binary.cpp client.cpp loader.cpp postgres.cpp reader.cpp source_dialect.cpp types.cpp write_dialect.cpp
  EXPOSES db
  LIBRARIES PkgConfig::libpq)
