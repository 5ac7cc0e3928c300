tablecast_layer(
  LIGHT snowflake.cpp
  EXPOSES db/snowflake net/aws
  USES connectors/warehouse)
