cmake_minimum_required(VERSION 3.29)
project(tablecast VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Werror=return-type -Werror=switch)
add_link_options(LINKER:--as-needed)

include(cmake/dependencies.cmake)
include(cmake/layers.cmake)

# What users run. Each program's folder adds itself.
add_custom_target(product)

# The server finds its Python beside itself, laid out as in an installation.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/bin ${PROJECT_BINARY_DIR}/lib/tablecast)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python ${PROJECT_BINARY_DIR}/lib/tablecast/python SYMBOLIC)
file(CREATE_LINK ${Python3_EXECUTABLE} ${PROJECT_BINARY_DIR}/lib/tablecast/python3 SYMBOLIC)
find_path(zone_rules tzdata.zi PATH_SUFFIXES share/zoneinfo REQUIRED)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib/tablecast/share)
file(CREATE_LINK ${zone_rules} ${PROJECT_BINARY_DIR}/lib/tablecast/share/zoneinfo SYMBOLIC)

# Where a wheel has the libraries.
set(CMAKE_BUILD_RPATH $ORIGIN/../lib/tablecast/lib $ORIGIN/../lib/tablecast/lib/mariadb)

add_subdirectory(src/base)
add_subdirectory(src/model)
add_subdirectory(src/plan)
add_subdirectory(src/catalog)
add_subdirectory(src/access)

add_subdirectory(src/net)
add_subdirectory(src/store)
add_subdirectory(src/query)

add_subdirectory(src/connect)
add_subdirectory(src/events)
add_subdirectory(src/run)
add_subdirectory(src/engine)
add_subdirectory(src/dataset)
add_subdirectory(src/operations)
add_subdirectory(src/api)
add_subdirectory(src/server)

add_subdirectory(src/cli)

add_subdirectory(tests/faults)
add_subdirectory(tests/fuzz)
add_subdirectory(tests/store)
add_subdirectory(tests/unit)
