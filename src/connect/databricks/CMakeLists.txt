set(sources databricks.cpp statements.cpp types.cpp volume.cpp workspace.cpp)
target_sources(tablecast_connect PRIVATE ${sources})
set_source_files_properties(${sources} TARGET_DIRECTORY tablecast_connect PROPERTIES COMPILE_OPTIONS -Og)
