tablecast_layer(
  FAST calendar.cpp column_builder.cpp convert.cpp number_text.cpp value.cpp value_text.cpp
  EXPOSES store/parquet
  LIBRARIES Arrow::arrow_shared)
