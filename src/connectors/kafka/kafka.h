#pragma once

#include "connect/connector.h"
#include "net/kafka/kafka_cluster.h"

namespace tablecast::connect {

Connector kafka_stream_source();

net::KafkaCluster kafka_cluster(const Connection& connection);

}  // namespace tablecast::connect
