tablecast_layer(
  FAST binary_json.cpp charset.cpp decoder.cpp event.cpp feed.cpp gtid_set.cpp log_stream.cpp packed_values.cpp
       position.cpp requirements.cpp retention.cpp row_image.cpp server.cpp snapshot.cpp statement.cpp table_map.cpp
  EXPOSES connectors/cdc db/mysql
  LIBRARIES PkgConfig::mariadb PkgConfig::zlib PkgConfig::zstd)
