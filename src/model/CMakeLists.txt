tablecast_layer(model SOURCES connection.cpp schema.cpp USES base)
