#include "connect/kafka/feed.h"

#include <algorithm>

#include "base/characters.h"
#include "base/limits.h"
#include "base/text.h"
#include "connect/kafka/kafka.h"
#include "connect/kafka/message_rows.h"
#include "net/kafka_consumer.h"

namespace tablecast::connect {
namespace {

using namespace std::chrono_literals;

struct Options {
  MessageSchema schema;
  std::string topic;
  std::optional<std::string> dead_letters;
};

// "kafka <topic> <offset>,<offset>,... <cluster>", with the next offset to read in each partition.
struct Position {
  std::string topic;
  std::vector<std::int64_t> offsets;
  std::string cluster;

  static Position parse(std::string_view text) {
    const auto words = split(text, " ");
    if (words.size() < 4 || words[0] != "kafka") return {};
    Position position{std::string(words[1]), {}, std::string(words[3].begin(), text.end())};
    for (const auto offset : split(words[2], ",")) position.offsets.push_back(parse_integer(offset).value_or(0));
    return position;
  }

  std::string text() const {
    std::string list;
    for (const auto offset : offsets) list += (list.empty() ? "" : ",") + std::to_string(offset);
    return formatted("kafka {} {} {}", topic, list, cluster);
  }
};

class Reader {
 public:
  Reader(const Options& options, const Session& session, ChangeSink& sink)
      : options_(options), session_(session), sink_(sink), cluster_(kafka_cluster(session.connection)) {}

  void follow(const FeedStart& start) {
    resume(Position::parse(start.position));
    sink_.describe(0, {options_.schema.columns});
    for (auto next_look = std::chrono::steady_clock::time_point();;) {
      if (std::chrono::steady_clock::now() >= next_look) {
        start_new_partitions();
        next_look = std::chrono::steady_clock::now() + 30s;
      }
      auto record = consumer_.next(0ms);
      if (!record && !std::ranges::contains(has_reached_end_, false)) {
        sink_.caught_up();
        if (start.until_caught_up) return;
      }
      if (!record) record = consumer_.next(250ms);
      if (record) take(*record);
    }
  }

 private:
  void resume(Position earlier) {
    position_ = {options_.topic, {}, consumer_.cluster_id()};
    if (earlier.topic != options_.topic) return;
    if (earlier.cluster != position_.cluster)
      fail(Code::diverged, "This is not the Kafka cluster that was read before");
    position_ = std::move(earlier);
  }

  void start_new_partitions() {
    const auto count = static_cast<std::size_t>(consumer_.partitions(options_.topic));
    if (count < position_.offsets.size())
      fail(Code::diverged, "The Kafka topic '{}' has lost partitions", options_.topic);
    if (count == has_reached_end_.size()) return;
    for (auto index = has_reached_end_.size(); index < count; ++index) {
      const auto partition = static_cast<int>(index);
      if (index == position_.offsets.size())
        position_.offsets.push_back(consumer_.offsets(options_.topic, partition).first);
      consumer_.start(options_.topic, partition, position_.offsets[index]);
      has_reached_end_.push_back(false);
    }
    sink_.commit(position_.text());
  }

  void take(const net::KafkaRecord& record) {
    auto& offset = position_.offsets.at(record.partition);
    if (!record.is_message) {
      has_reached_end_[record.partition] = true;
      if (record.offset <= offset) return;
    } else if (const auto row = record.is_tombstone ? sql::Row() : row_of(record); !row.empty()) {
      sink_.add({.after = row, .committed = record.time < 0ms ? now() : Timestamp(record.time)});
    }
    offset = record.offset + (record.is_message ? 1 : 0);
    sink_.commit(position_.text());
  }

  // Empty if it went to the dead-letter topic.
  sql::Row row_of(const net::KafkaRecord& record) {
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
  std::optional<net::KafkaProducer> producer_;
  MessageRows rows_{options_.schema};
  Position position_;
  std::vector<bool> has_reached_end_;  // Of each partition that has been started.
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

}  // namespace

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

}  // namespace tablecast::connect
