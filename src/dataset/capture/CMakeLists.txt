tablecast_layer(
  SOURCES change_events.cpp dataset_feed.cpp event_tap.cpp
  EXPOSES dataset/definition)
