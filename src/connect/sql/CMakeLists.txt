# What touches every value.
target_sources(tablecast_connect PRIVATE
  calendar.cpp chunk_stream.cpp column_builder.cpp convert.cpp fit.cpp frame_rows.cpp frame_sink.cpp number_text.cpp
  target_rows.cpp value.cpp value_text.cpp)
target_sources(tablecast_connect PRIVATE column_choices.cpp)

# Cursors, and the types that follow a result's values.
target_sources(tablecast_connect PRIVATE cursor.cpp cursor_state.cpp growing_feed.cpp growing_type.cpp unseen_rows.cpp)
target_link_libraries(tablecast_connect PRIVATE PkgConfig::xxhash)

# What runs once per table or query.
set(planning databases.cpp
  destination.cpp destination_options.cpp ledger.cpp merge.cpp named_query.cpp server_address.cpp session.cpp
  socket_watch.cpp source.cpp sql_type.cpp table_name.cpp table_plan.cpp
  rearrangement.cpp row_writer.cpp table_group.cpp write_dialect.cpp)
target_sources(tablecast_connect PRIVATE ${planning})
set_source_files_properties(${planning} TARGET_DIRECTORY tablecast_connect PROPERTIES COMPILE_OPTIONS -Og)
