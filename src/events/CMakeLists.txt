tablecast_layer(events SOURCES routing.cpp USES catalog net)
