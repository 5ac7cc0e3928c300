tablecast_layer(
  FAST staged_rows.cpp
  LIGHT commit.cpp destination.cpp ledger.cpp slot.cpp warehouse.cpp
  EXPOSES db
  USES diff
  LIBRARIES PkgConfig::xxhash)
