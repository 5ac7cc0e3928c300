# Precompiles the HEADERS of this folder as one, and sets `result` to the option that uses them.
#
# The file lives in the environment under a name made from its inputs, not in the build folder as
# target_precompile_headers would have it. Checkouts then compile with the same file, and can share ccache.
function(tablecast_precompile result)
  cmake_parse_arguments(given "" "" "HEADERS;OPTIONS" ${ARGN})
  list(GET CMAKE_PREFIX_PATH 0 environment)
  file(GLOB packages ${environment}/conda-meta/*.json)
  list(FILTER packages INCLUDE REGEX "/(clang|gcc|kernel-headers|libstdcxx|nlohmann_json|sysroot)[^/]*$")
  foreach(source ${given_HEADERS})
    file(READ ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${source} part)
    string(APPEND text "${part}")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${source})
  endforeach()
  string(SHA1 name "${text} ${packages} ${CMAKE_CXX_FLAGS}${given_OPTIONS}")
  set(header ${environment}/precompiled/${name}.h)

  file(MAKE_DIRECTORY ${environment}/precompiled)
  file(LOCK ${header}.lock)
  if(NOT EXISTS ${header}.pch)
    file(WRITE ${header} "${text}")
    separate_arguments(flags UNIX_COMMAND "${CMAKE_CXX_FLAGS}")
    execute_process(
      COMMAND ${CMAKE_CXX_COMPILER} ${flags} ${given_OPTIONS} -std=c++23 -O1 -fpch-instantiate-templates
              -Xclang -fno-pch-timestamp -x c++-header ${header} -o ${header}.pch
      COMMAND_ERROR_IS_FATAL ANY)
  endif()
  file(LOCK ${header}.lock RELEASE)
  set(${result} "SHELL:-include-pch ${header}.pch" PARENT_SCOPE)
endfunction()

tablecast_precompile(precompiled HEADERS precompiled.h)
add_compile_options(-O1 ${precompiled})

# For code that touches every row. The header reads the same at -O2, though Clang would refuse it for its level.
set(full_speed -O2 -Xclang -fno-validate-pch)
