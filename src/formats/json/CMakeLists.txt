tablecast_layer(
  FAST json_reader.cpp json_records.cpp json_shape.cpp
  EXPOSES formats/inference
  LIBRARIES Arrow::arrow_shared PkgConfig::simdjson)
