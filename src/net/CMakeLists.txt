pkg_check_modules(curl REQUIRED IMPORTED_TARGET GLOBAL libcurl)
find_library(rdkafka rdkafka REQUIRED)

tablecast_layer(net
  SOURCES aws_protocol.cpp certificates.cpp http_client.cpp kafka_cluster.cpp kafka_producer.cpp s3_client.cpp
          sns_client.cpp sts_client.cpp
  USES base
  LIBRARIES PkgConfig::curl ${rdkafka})
