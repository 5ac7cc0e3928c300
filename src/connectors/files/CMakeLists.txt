tablecast_layer(
  FAST file_destination.cpp file_source.cpp file_writers.cpp format_choice.cpp local_storage.cpp localfile.cpp paths.cpp
       read_history.cpp s3.cpp s3_storage.cpp slot_reader.cpp
  EXPOSES formats net/aws
  USES formats/excel formats/json formats/parquet
  LIBRARIES PkgConfig::xxhash)
