tablecast_layer(store FAST
  SOURCES arrow_status.cpp
  USES model
  LIBRARIES Arrow::arrow_shared ArrowCompute::arrow_compute_shared Parquet::parquet_shared PkgConfig::xxhash)
