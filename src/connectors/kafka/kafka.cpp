#include "connectors/kafka/kafka.h"

#include "base/error.h"
#include "base/text.h"
#include "connectors/kafka/feed.h"
#include "net/kafka/kafka_consumer.h"

namespace tablecast::connect {
namespace {

using Kind = ConnectionField::Kind;

std::vector<ConnectionField> fields() {
  return {
      {"servers", Kind::text, true, "kafka1:9092,kafka2:9092", "The bootstrap servers"},
      {"credentials.user", Kind::text, false, "reader", "For a SASL login"},
      {"credentials.password", Kind::secret, false, "$secret:KAFKA_PASSWORD", "The user's password"},
      {"sasl_mechanism", Kind::text, false, "PLAIN", "PLAIN (the default), SCRAM-SHA-256 or SCRAM-SHA-512"},
      {"tls", Kind::text, false, "true", "Whether to use TLS. Any of the files below implies it"},
      {"tls_ca_file", Kind::path, false, "ca.pem", "The authority to trust, if not one of the system's"},
      {"tls_certificate_file", Kind::path, false, "client.pem", "A client certificate"},
      {"tls_key_file", Kind::path, false, "client.key", "Its key"},
      {"tls_key_password", Kind::secret, false, "$secret:KAFKA_KEY_PASSWORD", "The key's password"},
  };
}

std::string check(const Session& session) {
  const auto cluster = kafka_cluster(session.connection);
  return formatted("The Kafka cluster '{}' answers at {}", net::KafkaConsumer(cluster, session.stop).cluster_id(),
                   cluster.servers);
}

}  // namespace

net::KafkaCluster kafka_cluster(const Connection& connection) {
  const auto text = [&](std::string_view field) { return connection.find(field).value_or(""); };
  net::KafkaCluster cluster{connection.get("servers")};

  const net::KafkaTls tls{text("tls_ca_file"), text("tls_certificate_file"), text("tls_key_file"),
                          text("tls_key_password")};
  const bool has_files = tls != net::KafkaTls();
  const auto wanted = to_lower(connection.find("tls").value_or(has_files ? "true" : "false"));
  if (wanted != "true" && wanted != "false") fail(Code::invalid, "'tls' must be true or false");
  if (wanted == "false" && has_files) fail(Code::invalid, "'tls' is false, so the other tls_ fields would do nothing");
  if (wanted == "true") cluster.tls = tls;

  if (connection.find("credentials.user") || connection.find("credentials.password") ||
      connection.find("sasl_mechanism")) {
    cluster.sasl = {connection.find("sasl_mechanism").value_or("PLAIN"), connection.get("credentials.user"),
                    connection.get("credentials.password")};
  }
  net::check_cluster(cluster);
  return cluster;
}

Connector kafka_stream_source() {
  return {.type = "kafka:KafkaStreamSrc",
          .fields = fields(),
          .validate = [](const Connection& connection) { kafka_cluster(connection); },
          .check = check,
          .make_feed = make_kafka_feed};
}

}  // namespace tablecast::connect
