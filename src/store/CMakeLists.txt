tablecast_layer(store FAST
  SOURCES arrow_status.cpp cell_text.cpp checksum.cpp column_types.cpp compaction.cpp conform.cpp
          csv_text.cpp file_reader.cpp file_writer.cpp
          scan_reader.cpp store.cpp
  USES model
  LIBRARIES Arrow::arrow_shared ArrowCompute::arrow_compute_shared Parquet::parquet_shared PkgConfig::xxhash)
