tablecast_layer(
  FAST last_ops.cpp staged_rows.cpp
  LIGHT check.cpp commit.cpp destination.cpp ledger.cpp mapped_file.cpp slot.cpp stored_keys.cpp warehouse.cpp
  EXPOSES db
  USES diff
  LIBRARIES PkgConfig::xxhash)
