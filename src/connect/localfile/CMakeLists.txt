target_sources(tablecast_connect PRIVATE local_storage.cpp localfile.cpp)
