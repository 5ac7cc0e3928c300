# tablecast_layer(NAME [FAST] SOURCES ... [USES layers...] [LIBRARIES ...])
#
# Makes src/NAME the library tablecast_NAME. Its headers are reached through a folder that holds a link to that
# layer alone, so including a layer that is not in USES, directly or through another, fails to compile.
# FAST marks layers that touch every row; the others build at -O1, in about two thirds of the time.
function(tablecast_layer name)
  cmake_parse_arguments(layer "FAST" "" "SOURCES;USES;LIBRARIES" ${ARGN})
  set(headers ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${headers})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${headers}/${name} SYMBOLIC)
  list(TRANSFORM layer_USES PREPEND tablecast_)

  add_library(tablecast_${name} STATIC ${layer_SOURCES})
  target_include_directories(tablecast_${name} PUBLIC ${headers})
  target_link_libraries(tablecast_${name} PUBLIC ${layer_USES} PRIVATE ${layer_LIBRARIES})
  if(layer_FAST)
    target_compile_options(tablecast_${name} PRIVATE ${full_speed})
  endif()
endfunction()
