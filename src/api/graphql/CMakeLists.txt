tablecast_layer(
  SOURCES coercion.cpp dataset_types.cpp endpoint.cpp execution.cpp expansion.cpp introspection.cpp lexer.cpp
          merging.cpp parser.cpp preparation.cpp types.cpp validation.cpp
  EXPOSES api/http)
