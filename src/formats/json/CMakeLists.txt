tablecast_layer(
  FAST json_reader.cpp json_records.cpp
  EXPOSES formats/inference
  LIBRARIES Arrow::arrow_shared PkgConfig::simdjson)
