// Creates the librdkafka client behind a producer or a consumer. Only those two include this.
#pragma once

#include <map>
#include <string>

#include <librdkafka/rdkafka.h>

namespace tablecast::net {

// What librdkafka reports outside any call, while it is being polled.
struct KafkaTrouble {
  std::string last;
  bool is_cut_off = false;  // No broker answers.
};

// The caller destroys it, before `trouble`. Throws `invalid`.
rd_kafka_t* new_kafka_client(rd_kafka_type_t type, const std::map<std::string, std::string>& properties,
                             KafkaTrouble& trouble,
                             void (*on_delivery)(rd_kafka_t*, const rd_kafka_message_t*, void*) = nullptr);

}  // namespace tablecast::net
