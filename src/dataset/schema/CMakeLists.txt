tablecast_layer(
  SOURCES object_json.cpp object_schema.cpp
  FAST object_value.cpp
  EXPOSES value)
