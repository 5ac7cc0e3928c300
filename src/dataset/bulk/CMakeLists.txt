tablecast_layer(
  SOURCES attempt.cpp data_folder.cpp data_location.cpp parquet_objects.cpp record.cpp staged_rows.cpp
          transactions.cpp
  FAST file_objects.cpp
  EXPOSES connectors/files dataset/location events
  USES engine/scheduling formats/csv formats/json formats/parquet)
