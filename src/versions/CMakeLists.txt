tablecast_layer(
  SOURCES frames.cpp version_store.cpp version_writer.cpp
  EXPOSES catalog diff store)
