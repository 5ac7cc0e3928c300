tablecast_layer(
  LIGHT bigquery.cpp client.cpp types.cpp
  EXPOSES db net/http
  USES connectors/warehouse)
