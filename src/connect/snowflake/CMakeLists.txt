set(sources account.cpp bound_rows.cpp client.cpp s3_stage.cpp snowflake.cpp syntax.cpp types.cpp)
target_sources(tablecast_connect PRIVATE ${sources})
set_source_files_properties(${sources} TARGET_DIRECTORY tablecast_connect PROPERTIES COMPILE_OPTIONS -Og)
