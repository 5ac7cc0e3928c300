target_sources(tablecast_dataset PRIVATE
  action.cpp attempt.cpp csv_objects.cpp data_folder.cpp data_location.cpp export_file.cpp given_object.cpp
  json_objects.cpp parquet_objects.cpp record.cpp staged_rows.cpp table_change.cpp transactions.cpp)
# These touch every value of every file.
set_source_files_properties(csv_objects.cpp given_object.cpp json_objects.cpp TARGET_DIRECTORY tablecast_dataset
  PROPERTIES COMPILE_OPTIONS "${full_speed}")
