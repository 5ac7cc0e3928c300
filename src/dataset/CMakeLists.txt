tablecast_layer(dataset SOURCES object_schema.cpp USES engine events)
