#include "connectors/kafka/kafka.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/characters.h"
#include "base/encoding.h"
#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "connect/change_feed.h"
#include "connectors/kafka/message_rows.h"
#include "net/kafka/kafka_cluster.h"
#include "net/kafka/kafka_consumer.h"

namespace tablecast::connect {
namespace {

using namespace std::chrono_literals;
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

std::string check(const Session& session) {
  const auto cluster = kafka_cluster(session.connection);
  return formatted("The Kafka cluster '{}' answers at {}", net::KafkaConsumer(cluster, session.stop).cluster_id(),
                   cluster.servers);
}

struct Options {
  MessageSchema schema;
  std::string topic;
  std::optional<std::string> dead_letters;
};

// Messages are handed over in groups, each once the topic is known to be still the same.
constexpr auto time_between_groups = 100ms;                 // LIMIT
constexpr std::size_t group_bytes = 16 * limits::mebibyte;  // LIMIT

// How far one partition has been read.
struct Progress {
  std::int64_t next = 0;
  // The last message, by which a log that was truncated and has grown again is told from the one that was read.
  std::int64_t last = -1;
  std::string fingerprint;

  static Progress parse(std::string_view text) {
    const auto parts = split(text, ":");
    const auto next = parse_integer(parts[0]).value_or(0);
    if (parts.size() != 3) return {next};
    return {next, parse_integer(parts[1]).value_or(-1), std::string(parts[2])};
  }

  std::string text() const { return formatted("{}:{}:{}", next, last, fingerprint); }
};

std::string fingerprint_of(const net::KafkaRecord& record) {
  return formatted("{}.{:.8}", record.time.count(), content_hash(record.message.value));
}

// "kafka <topic>@<its id> <progress>,<progress>,... <cluster>"
struct Position {
  std::string topic;
  std::string topic_id;
  std::vector<std::string> partitions;  // Each one's Progress, as text, since a position is made for every message.
  std::string cluster;

  static Position parse(std::string_view text) {
    const auto words = split(text, " ");
    if (words.size() < 4 || words[0] != "kafka") return {};
    const auto names = split(words[1], "@");
    return {std::string(names[0]), std::string(names.size() > 1 ? names[1] : ""),
            split(words[2], ",") | std::ranges::to<std::vector<std::string>>(),
            std::string(words[3].begin(), text.end())};
  }

  std::string text() const { return formatted("kafka {}@{} {} {}", topic, topic_id, join(partitions, ","), cluster); }
};

class Reader {
 public:
  Reader(const Options& options, const Session& session, ChangeSink& sink)
      : options_(options), session_(session), sink_(sink), cluster_(kafka_cluster(session.connection)) {}

  void follow(const FeedStart& start) {
    resume(Position::parse(start.position));
    sink_.describe(0, {options_.schema.columns});
    for (Clock::time_point next_look;;) {
      if (Clock::now() >= next_look) {
        check_topic();
        start_new_partitions();
        next_look = Clock::now() + 30s;
      }
      const auto group = next_group();
      if (!group.records.empty() || (group.failure && !group.failure->is_passing())) check_topic();
      for (const auto& record : group.records) take(record);
      if (group.failure) throw Error(*group.failure);
      if (group.is_all && !std::ranges::contains(has_reached_end_, false)) {
        sink_.caught_up();
        if (start.until_caught_up) return;
      }
    }
  }

 private:
  using Clock = std::chrono::steady_clock;

  struct Group {
    std::vector<net::KafkaRecord> records;
    bool is_all = false;           // No more had come.
    std::optional<Error> failure;  // What came after them.
  };

  void resume(Position earlier) {
    position_ = {.topic = options_.topic, .cluster = inspector_.cluster_id()};
    if (earlier.topic != options_.topic) return;
    if (earlier.cluster != position_.cluster)
      fail(Code::diverged, "This is not the Kafka cluster that was read before");
    position_ = std::move(earlier);
  }

  // The client would go on in the new topic from the old one's offsets.
  void check_topic() {
    const auto id = inspector_.topic_id(options_.topic);
    next_check_ = Clock::now() + time_between_groups;
    if (position_.topic_id.empty()) position_.topic_id = id;
    if (!id.empty() && id != position_.topic_id) {
      fail(Code::diverged,
           "The Kafka topic '{}' was deleted and created again, so the offsets that were read mean nothing",
           options_.topic);
    }
  }

  Group next_group() {
    Group group;
    try {
      for (std::size_t bytes = 0; bytes < group_bytes;) {
        const auto left = std::chrono::ceil<std::chrono::milliseconds>(next_check_ - Clock::now());
        auto record = consumer_.next(group.records.empty() ? 250ms : std::max(left, 0ms));
        group.is_all = !record;
        if (!record) break;
        bytes += sizeof(*record) + record->message.value.size() + record->message.key.value_or("").size();
        for (const auto& [name, value] : record->message.headers) bytes += name.size() + value.value_or("").size();
        group.records.push_back(std::move(*record));
      }
    } catch (const Error& error) {
      if (error.code() == Code::canceled) throw;
      group.failure = error;
    }
    return group;
  }

  void start_new_partitions() {
    const auto count = static_cast<std::size_t>(consumer_.partitions(options_.topic));
    if (count < position_.partitions.size())
      fail(Code::diverged, "The Kafka topic '{}' has lost partitions", options_.topic);
    if (count == progress_.size()) return;
    for (auto index = progress_.size(); index < count; ++index) {
      const auto partition = static_cast<int>(index);
      const auto oldest = inspector_.offsets(options_.topic, partition).first;
      if (index == position_.partitions.size()) position_.partitions.push_back(Progress{oldest}.text());
      const auto& progress = progress_.emplace_back(Progress::parse(position_.partitions[index]));
      consumer_.start(options_.topic, partition, progress.last >= oldest ? progress.last : progress.next);
      has_reached_end_.push_back(false);
    }
    sink_.commit(position_.text());
  }

  void take(const net::KafkaRecord& record) {
    auto& progress = progress_.at(record.partition);
    if (record.offset < progress.next) return check_reread(record, progress);
    if (record.is_message) {
      if (const auto row = record.is_tombstone ? Row() : row_of(record); !row.empty()) {
        sink_.add({.after = row, .committed = record.time < 0ms ? now() : Timestamp(record.time)});
      }
      progress = {record.offset + 1, record.offset, fingerprint_of(record)};
    } else {
      has_reached_end_[record.partition] = true;
      if (std::exchange(progress.next, record.offset) == record.offset) return;
    }
    position_.partitions[record.partition] = progress.text();
    sink_.commit(position_.text());
  }

  void check_reread(const net::KafkaRecord& record, const Progress& progress) const {
    if (record.is_message && record.offset == progress.last && fingerprint_of(record) == progress.fingerprint) return;
    fail(Code::diverged,
         "Partition {} of the Kafka topic '{}' no longer has what was read at offset {}: it was truncated, or the "
         "topic was created again",
         record.partition, options_.topic, record.offset);
  }

  // Empty if it went to the dead-letter topic.
  Row row_of(const net::KafkaRecord& record) {
    std::string reason;
    try {
      return rows_.read(record.message.value);
    } catch (const Error& error) {
      reason = error.what();
    }
    const auto place =
        formatted("Topic '{}', partition {}, offset {}", options_.topic, record.partition, record.offset);
    if (!options_.dead_letters) fail(Code::invalid, "{}: {}. Change the schema, or give a dlq_topic", place, reason);

    auto message = record.message;
    message.headers.insert(message.headers.end(), {{"tablecast.error", reason},
                                                   {"tablecast.topic", options_.topic},
                                                   {"tablecast.partition", std::to_string(record.partition)},
                                                   {"tablecast.offset", std::to_string(record.offset)}});
    if (!producer_) producer_.emplace(cluster_, *options_.dead_letters, limits::file_row_bytes);
    if (const auto outcome = producer_->produce({&message, 1}, session_.stop).at(0);
        outcome.kind != net::KafkaOutcome::Kind::written) {
      fail(outcome.kind == net::KafkaOutcome::Kind::failed ? Code::unavailable : Code::invalid,
           "{} cannot go to the dead-letter topic '{}'. {}", place, *options_.dead_letters, outcome.reason);
    }
    session_.log(formatted("{} went to '{}'. {}", place, *options_.dead_letters, reason));
    return {};
  }

  const Options& options_;
  const Session& session_;
  ChangeSink& sink_;
  const net::KafkaCluster cluster_;
  net::KafkaConsumer consumer_{cluster_, session_.stop};
  net::KafkaConsumer inspector_{cluster_, session_.stop};  // Its questions do not queue behind a fetch that waits.
  std::optional<net::KafkaProducer> producer_;
  MessageRows rows_{options_.schema};
  Position position_;
  // These two are of each partition that has been started.
  std::vector<Progress> progress_;
  std::vector<bool> has_reached_end_;
  Clock::time_point next_check_;
};

class KafkaFeed final : public ChangeFeed {
 public:
  explicit KafkaFeed(Options options) : options_(std::move(options)) {}

  std::size_t slots() const override { return 1; }
  FeedShape shape() const override { return FeedShape::messages; }
  void follow(const Session& session, const FeedStart& start, ChangeSink& sink) const override {
    Reader(options_, session, sink).follow(start);
  }
  // It makes nothing in Kafka: no group, and no stored offset.
  void release(const Session& /*session*/, const std::string& /*notes*/) const override {}

 private:
  Options options_;
};

std::string checked_topic(std::string name) {
  constexpr std::size_t longest = 249;
  if (!is_made_of(name, "._-") || name.size() > longest) {
    fail(Code::invalid, "A topic's name is up to {} letters, digits, '.', '_' and '-'", longest);
  }
  return name;
}

std::unique_ptr<ChangeFeed> make_kafka_feed(const JsonObject& json) {
  json.allow_only({"data_format", "schema", "topic", "dlq_topic"});
  if (const auto format = json.text("data_format"); to_lower(format) != "json") {
    fail(Code::invalid, "The data_format '{}' is not supported. Use \"json\"", format);
  }
  Options options{at_place("schema", [&] { return parse_message_schema(json.object("schema")); }),
                  checked_topic(json.text("topic")), json.optional_text("dlq_topic").transform(checked_topic)};
  if (options.dead_letters == options.topic) fail(Code::invalid, "'dlq_topic' must not be the topic itself");
  return std::make_unique<KafkaFeed>(std::move(options));
}

}  // namespace

Connector kafka_stream_source() {
  return {.type = "kafka:KafkaStreamSrc",
          .fields = fields(),
          .validate = [](const Connection& connection) { kafka_cluster(connection); },
          .check = check,
          .make_feed = make_kafka_feed};
}

}  // namespace tablecast::connect
