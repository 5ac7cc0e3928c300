tablecast_layer(
  SOURCES dataset_definition.cpp stored_dataset.cpp
  EXPOSES dataset/bulk dataset/filter engine
  USES connectors engine/definitions)
