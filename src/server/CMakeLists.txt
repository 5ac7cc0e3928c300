find_package(yaml-cpp REQUIRED)
tablecast_layer(server SOURCES drain.cpp installation.cpp settings.cpp store_settings.cpp store_tasks.cpp tasks.cpp USES api LIBRARIES yaml-cpp::yaml-cpp)

add_executable(tablecastd main.cpp)
target_link_libraries(tablecastd PRIVATE tablecast_server)
add_dependencies(product tablecastd)
