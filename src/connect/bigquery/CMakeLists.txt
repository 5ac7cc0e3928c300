set(sources bigquery.cpp client.cpp service_account.cpp types.cpp upload.cpp)
target_sources(tablecast_connect PRIVATE ${sources})
set_source_files_properties(${sources} TARGET_DIRECTORY tablecast_connect PROPERTIES COMPILE_OPTIONS -Og)
