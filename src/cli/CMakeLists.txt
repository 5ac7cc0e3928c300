tablecast_layer(
  SOURCES arguments.cpp command_line.cpp
  EXPOSES base
  LIBRARIES CLI11::CLI11)

add_executable(tablecast main.cpp)
tablecast_uses(tablecast cli/commands)
add_dependencies(product tablecast)
file(CREATE_LINK tablecast ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/tdk SYMBOLIC)
