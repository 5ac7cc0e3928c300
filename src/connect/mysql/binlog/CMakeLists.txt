pkg_check_modules(zlib REQUIRED IMPORTED_TARGET GLOBAL zlib)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET GLOBAL libzstd)
target_sources(tablecast_connect PRIVATE
  binary_json.cpp
  charset.cpp
  decoder.cpp
  event.cpp
  feed.cpp
  gtid_set.cpp
  log_stream.cpp
  packed_values.cpp
  position.cpp
  requirements.cpp
  retention.cpp
  row_image.cpp
  server.cpp
  snapshot.cpp
  statement.cpp
  table_map.cpp
)
target_link_libraries(tablecast_connect PRIVATE PkgConfig::zlib PkgConfig::zstd)
