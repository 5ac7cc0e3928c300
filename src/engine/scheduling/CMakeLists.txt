tablecast_layer(
  SOURCES activity.cpp retries.cpp scheduler.cpp server_pause.cpp timetable.cpp topology.cpp
  EXPOSES plan run
  USES connectors)
