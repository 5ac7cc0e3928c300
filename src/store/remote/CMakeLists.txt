tablecast_layer(
  FAST bucket.cpp claim.cpp staging.cpp staging_area.cpp worker_access.cpp
  EXPOSES net/aws store/parquet
  USES net)
