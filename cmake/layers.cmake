# Lets TARGET include and link the named layers, which are folders of src.
function(tablecast_uses target)
  cmake_parse_arguments(given "PUBLIC" "" "" ${ARGN})
  list(TRANSFORM given_UNPARSED_ARGUMENTS REPLACE / _ OUTPUT_VARIABLE layers)
  list(TRANSFORM layers PREPEND tablecast_)
  if(given_PUBLIC)
    target_link_libraries(${target} PUBLIC ${layers})
  else()
    target_link_libraries(${target} PRIVATE ${layers})
  endif()
endfunction()

# Makes the current folder of src a library: src/db/mysql becomes tablecast_db_mysql.
#
#   SOURCES    built at -O1, in about two thirds of the time of -O2
#   FAST       sources that touch every row, built at -O2
#   LIGHT      sources that run once per table or request, built at -Og
#   EXPOSES    the layers that its headers include
#   USES       the layers that only its sources include
#   LIBRARIES  the libraries whose headers it includes
#
# Including a layer or a library that is not listed fails to compile, and so a cycle does too.
function(tablecast_layer)
  cmake_parse_arguments(layer "" "" "SOURCES;FAST;LIGHT;EXPOSES;USES;LIBRARIES" ${ARGN})
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR}/src ${CMAKE_CURRENT_SOURCE_DIR})
  string(REPLACE / _ name ${folder})
  set(target tablecast_${name})

  add_library(${target} STATIC ${layer_SOURCES} ${layer_FAST} ${layer_LIGHT})
  set_property(SOURCE ${layer_FAST} PROPERTY COMPILE_OPTIONS ${full_speed})
  set_property(SOURCE ${layer_LIGHT} PROPERTY COMPILE_OPTIONS -Og)
  tablecast_uses(${target} PUBLIC ${layer_EXPOSES})
  tablecast_uses(${target} ${layer_USES})
  target_link_libraries(${target} PRIVATE ${layer_LIBRARIES})

  # Its headers are reached through links to them alone, which leave out any layers in its subfolders.
  set(headers ${PROJECT_BINARY_DIR}/layers/${name})
  file(REMOVE_RECURSE ${headers})
  file(GLOB inner_layers */CMakeLists.txt)
  if(inner_layers)
    file(GLOB own RELATIVE ${PROJECT_SOURCE_DIR}/src *.h)
  else()
    set(own ${folder})
  endif()
  foreach(path ${own})
    cmake_path(GET path PARENT_PATH parent)
    file(MAKE_DIRECTORY ${headers}/${parent})
    file(CREATE_LINK ${PROJECT_SOURCE_DIR}/src/${path} ${headers}/${path} SYMBOLIC)
  endforeach()
  target_include_directories(${target} PUBLIC ${headers})

  # All libraries share one folder of headers, so those of an unlisted library are hidden behind an error.
  set(unlisted ${PROJECT_BINARY_DIR}/unlisted/${name})
  foreach(entry ${library_headers})
    string(REGEX MATCH "(.+)=(.+)" entry ${entry})
    set(header ${CMAKE_MATCH_2})
    if(CMAKE_MATCH_1 IN_LIST layer_LIBRARIES)
      file(REMOVE ${unlisted}/${header})
    else()
      file(CONFIGURE OUTPUT ${unlisted}/${header} CONTENT "#error src/${folder} does not list ${CMAKE_MATCH_1}\n")
    endif()
  endforeach()
  target_include_directories(${target} PRIVATE ${unlisted})
endfunction()
