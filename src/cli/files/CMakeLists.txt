tablecast_layer(
  SOURCES code_bundle.cpp connection_file.cpp dataset_file.cpp definition_file.cpp project_file.cpp project_folder.cpp
          yaml_file.cpp
  EXPOSES model
  LIBRARIES yaml-cpp::yaml-cpp)
