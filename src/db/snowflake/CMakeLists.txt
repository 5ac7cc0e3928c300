tablecast_layer(
  LIGHT bound_rows.cpp client.cpp syntax.cpp types.cpp
  EXPOSES db net/http
  USES formats net/aws)
