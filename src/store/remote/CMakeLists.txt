tablecast_layer(
  FAST bucket.cpp claim.cpp staging.cpp
  EXPOSES net/aws store/parquet)
