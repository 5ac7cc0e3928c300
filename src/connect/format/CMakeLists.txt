pkg_check_modules(zip REQUIRED IMPORTED_TARGET GLOBAL libzip)
pkg_check_modules(simdjson REQUIRED IMPORTED_TARGET GLOBAL simdjson)

target_sources(tablecast_connect PRIVATE
  cell_array.cpp common_schema.cpp compression.cpp csv_blocks.cpp csv_footer.cpp csv_layout.cpp csv_plan.cpp
  csv_reader.cpp csv_row.cpp csv_scanner.cpp excel_sheet.cpp excel_values.cpp file_format.cpp frame_writer.cpp
  input_file.cpp json_reader.cpp json_records.cpp json_shape.cpp number_text.cpp parquet_reader.cpp
  read_options.cpp row_label.cpp slot_reader.cpp text_encoding.cpp time_text.cpp total_row.cpp value_profile.cpp
  workbook.cpp)
target_link_libraries(tablecast_connect PRIVATE PkgConfig::zip PkgConfig::simdjson PkgConfig::utf8proc)
