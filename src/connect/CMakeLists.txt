tablecast_layer(connect FAST
  SOURCES connector.cpp registry.cpp dev/dev.cpp
  USES query
  LIBRARIES Arrow::arrow_shared)

# Each subfolder adds its own sources and libraries to tablecast_connect.
add_subdirectory(format)
add_subdirectory(file)
add_subdirectory(localfile)
add_subdirectory(s3)
add_subdirectory(sql)
add_subdirectory(sqlite)
add_subdirectory(mysql)
add_subdirectory(postgres)
add_subdirectory(bigquery)
add_subdirectory(databricks)
add_subdirectory(warehouse)
add_subdirectory(kafka)
add_subdirectory(snowflake)
