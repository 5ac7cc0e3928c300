tablecast_layer(
  FAST file_destination.cpp file_options.cpp file_source.cpp local_storage.cpp read_history.cpp s3_storage.cpp
       slot_reader.cpp
  EXPOSES formats net/aws
  USES formats/excel formats/json formats/parquet
  LIBRARIES PkgConfig::xxhash)
