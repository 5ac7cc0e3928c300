tablecast_layer(dataset SOURCES object_schema.cpp USES engine events)

# Each subfolder adds its own sources and libraries to tablecast_dataset.
add_subdirectory(filter)
add_subdirectory(location)
add_subdirectory(objects)
add_subdirectory(bulk)

target_sources(tablecast_dataset PRIVATE change_events.cpp dataset_definition.cpp dataset_feed.cpp datasets.cpp
  event_tap.cpp outside_changes.cpp revision.cpp roster.cpp running_dataset.cpp stored_dataset.cpp)
