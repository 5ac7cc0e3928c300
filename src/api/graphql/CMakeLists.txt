tablecast_layer(
  SOURCES coercion.cpp dataset_types.cpp endpoint.cpp expansion.cpp parser.cpp preparation.cpp types.cpp validation.cpp
  EXPOSES api/http)
