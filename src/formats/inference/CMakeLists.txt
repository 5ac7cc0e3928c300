tablecast_layer(
  FAST common_schema.cpp value_profile.cpp
  EXPOSES formats)
