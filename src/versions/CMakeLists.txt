tablecast_layer(
  SOURCES frames.cpp version_store.cpp
  FAST compaction.cpp
  EXPOSES catalog diff store)
