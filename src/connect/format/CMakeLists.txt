find_package(Iconv REQUIRED)

target_sources(tablecast_connect PRIVATE
  cell_array.cpp common_schema.cpp compression.cpp csv_blocks.cpp csv_layout.cpp csv_plan.cpp csv_reader.cpp
  csv_scanner.cpp file_format.cpp frame_writer.cpp input_file.cpp number_text.cpp parallel.cpp parquet_reader.cpp
  read_options.cpp slot_reader.cpp text_encoding.cpp time_text.cpp value_profile.cpp)
target_link_libraries(tablecast_connect PRIVATE Iconv::Iconv)
