tablecast_layer(
  SOURCES action.cpp attempt.cpp data_folder.cpp data_location.cpp export_file.cpp parquet_objects.cpp record.cpp
          staged_rows.cpp table_change.cpp transactions.cpp
  FAST csv_objects.cpp given_object.cpp json_objects.cpp
  EXPOSES connectors/files dataset/location events
  USES engine/scheduling formats/csv formats/json formats/parquet)
