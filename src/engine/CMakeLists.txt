tablecast_layer(engine
  SOURCES activity.cpp apply.cpp connection_setup.cpp dataset_record.cpp engine.cpp function_state.cpp gc.cpp
          kept_state.cpp namespaces.cpp table_diff.cpp registration.cpp retries.cpp
          scheduler.cpp scheduler_edits.cpp server_pause.cpp sql_names.cpp sql_query.cpp store_setup.cpp streams.cpp
          table_reading.cpp timetable.cpp topology.cpp
  USES plan run
  LIBRARIES Arrow::arrow_shared)
