tablecast_layer(
  SOURCES output.cpp plan_view.cpp terminal.cpp
  EXPOSES base
  USES cli)
