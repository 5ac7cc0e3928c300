tablecast_layer(
  SOURCES dataset_feed.cpp event_emitter.cpp
  EXPOSES dataset/definition)
