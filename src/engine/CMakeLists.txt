tablecast_layer(
  SOURCES data_folder.cpp disk_reserve.cpp editor.cpp engine.cpp plan_control.cpp streams.cpp
  EXPOSES engine/scheduling run/attempt run/stream
  USES connectors)
