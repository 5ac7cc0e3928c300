tablecast_layer(
  FAST row_hash.cpp arrow_status.cpp arrow_stream.cpp cell_text.cpp checksum.cpp column_types.cpp conform.cpp csv_text.cpp
       file_reader.cpp file_writer.cpp scan_reader.cpp
  EXPOSES model
  LIBRARIES Arrow::arrow_shared ArrowCompute::arrow_compute_shared Parquet::parquet_shared PkgConfig::xxhash)
