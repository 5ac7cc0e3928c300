tablecast_layer(
  SOURCES kafka_cluster.cpp kafka_consumer.cpp kafka_handle.cpp kafka_producer.cpp
  USES net net/http
  LIBRARIES librdkafka)
