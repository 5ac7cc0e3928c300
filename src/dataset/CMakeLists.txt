tablecast_layer(dataset SOURCES object_schema.cpp USES engine events)

# Each subfolder adds its own sources and libraries to tablecast_dataset.
add_subdirectory(filter)
add_subdirectory(location)
add_subdirectory(objects)
add_subdirectory(bulk)
