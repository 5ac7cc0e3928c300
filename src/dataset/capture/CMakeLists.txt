tablecast_layer(
  SOURCES dataset_feed.cpp event_tap.cpp
  EXPOSES dataset/definition)
