tablecast_layer(model
  SOURCES code.cpp connection.cpp context.cpp cron.cpp definition.cpp file_pins.cpp
          retention.cpp names.cpp schema.cpp selector.cpp status.cpp
  USES base)
