tablecast_layer(api
  SOURCES function_routes.cpp listener.cpp namespace_routes.cpp plan_routes.cpp router.cpp routes.cpp sql_routes.cpp
          table_routes.cpp topic_routes.cpp version_routes.cpp dataset_routes.cpp
  USES dataset
  LIBRARIES PkgConfig::sodium)
target_sources(tablecast_api PRIVATE connection_threads.cpp data_routes.cpp exact_numbers.cpp lambda_gateway.cpp
  object_requests.cpp strict_json.cpp)
target_sources(tablecast_api PRIVATE graphql/coercion.cpp graphql/dataset_types.cpp graphql/endpoint.cpp
  graphql/execution.cpp graphql/expansion.cpp graphql/introspection.cpp graphql/lexer.cpp graphql/merging.cpp
  graphql/parser.cpp graphql/preparation.cpp graphql/types.cpp graphql/validation.cpp)
