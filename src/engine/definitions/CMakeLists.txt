tablecast_layer(
  SOURCES apply.cpp connection_setup.cpp dataset_record.cpp function_state.cpp kept_state.cpp namespaces.cpp
          registration.cpp
  EXPOSES engine
  USES connectors engine/reading)
