tablecast_layer(
  FAST connector_dialects.cpp database.cpp sqlite.cpp types.cpp
  EXPOSES db
  LIBRARIES PkgConfig::sqlite)
