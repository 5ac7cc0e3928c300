tablecast_layer(plan SOURCES graph.cpp planner.cpp USES model)
