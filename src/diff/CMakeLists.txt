tablecast_layer(
  FAST   diff.cpp fingerprint.cpp hash_files.cpp key_index.cpp keys.cpp net_change.cpp
        pick_rows.cpp projection.cpp row_finder.cpp row_guard.cpp 
  EXPOSES store/parquet
  LIBRARIES Arrow::arrow_shared ArrowCompute::arrow_compute_shared )
