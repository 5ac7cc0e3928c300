tablecast_layer(store FAST
  SOURCES arrow_status.cpp arrow_stream.cpp bucket.cpp cached_file.cpp cell_text.cpp checksum.cpp claim.cpp
          column_types.cpp compaction.cpp conform.cpp csv_text.cpp file_cache.cpp file_reader.cpp int96.cpp file_writer.cpp
          remote_input.cpp scan_reader.cpp sound_files.cpp staging.cpp staging_area.cpp store.cpp worker_access.cpp
  USES model net
  LIBRARIES Arrow::arrow_shared ArrowCompute::arrow_compute_shared Parquet::parquet_shared PkgConfig::xxhash)
