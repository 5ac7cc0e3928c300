tablecast_layer(
  FAST parquet_reader.cpp
  EXPOSES formats
  LIBRARIES Arrow::arrow_shared)
