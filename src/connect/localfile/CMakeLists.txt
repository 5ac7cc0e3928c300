target_sources(tablecast_connect PRIVATE file_writers.cpp local_storage.cpp localfile.cpp)
