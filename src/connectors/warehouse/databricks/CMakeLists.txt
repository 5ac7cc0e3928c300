tablecast_layer(
  LIGHT databricks.cpp types.cpp workspace.cpp
  EXPOSES connectors/warehouse net/http)
