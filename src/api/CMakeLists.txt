find_package(OpenSSL REQUIRED)
tablecast_layer(api
  SOURCES function_routes.cpp listener.cpp namespace_routes.cpp plan_routes.cpp router.cpp routes.cpp sql_routes.cpp
          table_routes.cpp topic_routes.cpp version_routes.cpp dataset_routes.cpp
  USES access dataset operations
  LIBRARIES OpenSSL::SSL)
target_sources(tablecast_api PRIVATE gate.cpp login_routes.cpp openapi_routes.cpp user_routes.cpp)
target_sources(tablecast_api PRIVATE connection_threads.cpp data_routes.cpp object_numbers.cpp lambda_gateway.cpp
  object_requests.cpp strict_json.cpp)
target_sources(tablecast_api PRIVATE graphql/coercion.cpp graphql/dataset_types.cpp graphql/endpoint.cpp
  graphql/execution.cpp graphql/expansion.cpp graphql/introspection.cpp graphql/lexer.cpp graphql/merging.cpp
  graphql/parser.cpp graphql/preparation.cpp graphql/types.cpp graphql/validation.cpp)
target_sources(tablecast_api PRIVATE console_routes.cpp graph_routes.cpp long_polls.cpp)
target_sources(tablecast_api PRIVATE operation_routes.cpp traffic.cpp)

# The server holds docs/openapi.json as a string.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/openapi.json)
file(READ ${PROJECT_SOURCE_DIR}/docs/openapi.json openapi)
file(CONFIGURE OUTPUT generated/openapi.inc CONTENT "R\"openapi(@openapi@)openapi\"" @ONLY)
set_source_files_properties(openapi_routes.cpp PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}/generated)
