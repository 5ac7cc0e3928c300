cmake_minimum_required(VERSION 3.29)
project(tablecast VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Werror=return-type -Werror=switch -Werror=thread-safety
                    -Werror=parentheses)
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

foreach(layer
    base model plan catalog access events value
    net net/aws net/http net/kafka
    store store/parquet store/remote diff sql sql/incremental sql/worker versions checks
    formats formats/avro formats/csv formats/excel formats/inference formats/json formats/parquet
    db db/mysql db/postgres db/snowflake db/sqlite
    connect connectors connectors/cdc connectors/cdc/mysql connectors/cdc/postgres connectors/cloud connectors/database
    connectors/dev connectors/files connectors/kafka connectors/plugin connectors/warehouse connectors/warehouse/bigquery
    connectors/warehouse/databricks connectors/warehouse/snowflake
    workers workers/local workers/ray run run/attempt run/stream
    engine engine/definitions engine/reading engine/scheduling engine/upkeep
    dataset/bulk dataset/capture dataset/definition dataset/filter dataset/location dataset/objects dataset/schema
    dataset/service
    operations api/graphql api/http api/routes server
    cli cli/client cli/commands cli/files cli/output)
  add_subdirectory(src/${layer})
endforeach()

add_subdirectory(tests/faults)
add_subdirectory(tests/fuzz)
add_subdirectory(tests/store)
add_subdirectory(tests/unit)
