tablecast_layer(
  SOURCES drain.cpp installation.cpp settings.cpp store_settings.cpp store_tasks.cpp tasks.cpp
  EXPOSES api/http
  USES net
  LIBRARIES yaml-cpp::yaml-cpp)

add_executable(tablecastd main.cpp)
tablecast_uses(tablecastd api/routes server)
add_dependencies(product tablecastd)
