pkg_check_modules(curl REQUIRED IMPORTED_TARGET GLOBAL libcurl)
find_package(OpenSSL REQUIRED)
find_library(rdkafka rdkafka REQUIRED)

tablecast_layer(net
  SOURCES aws_protocol.cpp backoff.cpp certificates.cpp http_client.cpp jwt.cpp kafka_cluster.cpp kafka_consumer.cpp
          kafka_handle.cpp kafka_producer.cpp oauth.cpp rest_client.cpp s3_client.cpp sns_client.cpp sts_client.cpp
  USES base
  LIBRARIES OpenSSL::Crypto PkgConfig::curl ${rdkafka})
