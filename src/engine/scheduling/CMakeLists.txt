tablecast_layer(
  SOURCES activity.cpp backlogs.cpp retries.cpp scheduler.cpp server_pause.cpp slots.cpp timetable.cpp topology.cpp
  EXPOSES plan run
  USES connectors)
