tablecast_layer(
  FAST feed.cpp message_rows.cpp
  LIGHT kafka.cpp message_schema.cpp
  EXPOSES formats/json net/kafka)
