tablecast_layer(
  SOURCES datasets.cpp outside_changes.cpp revision.cpp roster.cpp running_dataset.cpp
  EXPOSES dataset/capture dataset/objects engine/definitions)
