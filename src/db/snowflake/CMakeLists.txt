tablecast_layer(
  LIGHT account.cpp bound_rows.cpp client.cpp syntax.cpp types.cpp
  EXPOSES db net/http
  USES formats net net/aws)
