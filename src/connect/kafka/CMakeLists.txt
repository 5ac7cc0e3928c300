target_sources(tablecast_connect PRIVATE feed.cpp kafka.cpp message_rows.cpp message_schema.cpp)
set_source_files_properties(kafka.cpp message_schema.cpp TARGET_DIRECTORY tablecast_connect PROPERTIES COMPILE_OPTIONS -Og)
