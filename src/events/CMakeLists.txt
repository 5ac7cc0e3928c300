tablecast_layer(
  SOURCES backlog.cpp cloud_event.cpp deliverer.cpp event_file.cpp kafka_receiver.cpp routing.cpp sns_receiver.cpp
          sweeper.cpp topic_definition.cpp topic_log.cpp topics.cpp webhook_receiver.cpp
  EXPOSES catalog net/http net/kafka
  USES net/aws
  LIBRARIES PkgConfig::sodium)
