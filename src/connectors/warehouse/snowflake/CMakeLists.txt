tablecast_layer(
  LIGHT s3_stage.cpp snowflake.cpp
  EXPOSES db/snowflake net/aws
  USES connectors/warehouse)
