tablecast_layer(
  FAST binary_json.cpp charset.cpp decoder.cpp event.cpp feed.cpp log_bytes.cpp position.cpp requirements.cpp
       row_image.cpp server.cpp snapshot.cpp statement.cpp table_map.cpp
  EXPOSES connectors/cdc db/mysql
  LIBRARIES PkgConfig::mariadb PkgConfig::zlib PkgConfig::zstd)
