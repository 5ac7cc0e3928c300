tablecast_layer(
  LIGHT bigquery.cpp client.cpp service_account.cpp types.cpp upload.cpp
  EXPOSES db net/http
  USES connectors/warehouse net)
