tablecast_layer(
  LIGHT databricks.cpp statements.cpp types.cpp volume.cpp workspace.cpp
  EXPOSES connectors/warehouse net/http
  USES net)
