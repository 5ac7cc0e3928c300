tablecast_layer(
  FAST kafka.cpp message_rows.cpp
  EXPOSES formats/json
  USES net/kafka)
