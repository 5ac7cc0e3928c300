tablecast_layer(
  SOURCES inputs.cpp connector_call.cpp sql_file.cpp sql_function.cpp sql_inputs.cpp sql_options.cpp
  EXPOSES connect sql workers
  USES connectors formats/inference
  LIBRARIES yaml-cpp::yaml-cpp)
