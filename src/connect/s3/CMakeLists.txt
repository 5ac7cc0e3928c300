target_sources(tablecast_connect PRIVATE s3.cpp s3_storage.cpp)
target_link_libraries(tablecast_connect PUBLIC tablecast_net)
