find_package(yaml-cpp REQUIRED)
# Header-only, and found as such: httplib's CMake package would link OpenSSL and slow every command's start.
find_path(httplib_headers httplib.h REQUIRED)
find_package(CLI11 REQUIRED)

tablecast_layer(cli
  SOURCES
    arguments.cpp attribute_value.cpp client.cpp code_bundle.cpp command_line.cpp connection_file.cpp http.cpp
    invocation.cpp local_server.cpp output.cpp pending_file.cpp plan_view.cpp plan_watch.cpp project_folder.cpp
    dataset_file.cpp definition_file.cpp commands/dataset.cpp
    https.cpp remote_server.cpp commands/login.cpp commands/user.cpp
    row_stream.cpp terminal.cpp yaml_file.cpp
    commands/all.cpp commands/apply.cpp commands/collection.cpp commands/connection.cpp commands/function.cpp
    commands/init.cpp commands/plan.cpp commands/project.cpp commands/server.cpp commands/sql.cpp
    commands/table.cpp commands/table_history.cpp commands/topic.cpp commands/ui.cpp
    commands/backup.cpp commands/completion.cpp commands/store.cpp
  USES base model net
  LIBRARIES yaml-cpp::yaml-cpp CLI11::CLI11)
target_include_directories(tablecast_cli SYSTEM PRIVATE ${httplib_headers})

add_executable(tablecast main.cpp)
target_link_libraries(tablecast PRIVATE tablecast_cli)
file(CREATE_LINK tablecast ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/tdk SYMBOLIC)
add_dependencies(product tablecast)
