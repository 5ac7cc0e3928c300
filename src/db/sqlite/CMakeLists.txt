tablecast_layer(
  FAST database.cpp reader.cpp sqlite.cpp types.cpp write_dialect.cpp
  EXPOSES db
  LIBRARIES PkgConfig::sqlite)
