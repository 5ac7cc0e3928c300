tablecast_layer(
  SOURCES datasets.cpp registry.cpp revision.cpp running_dataset.cpp
  EXPOSES dataset/capture dataset/objects engine/definitions)
