#include "engine/streams.h"

#include <condition_variable>
#include <ranges>

#include <nlohmann/json.hpp>

#include "base/limits.h"
#include "base/log.h"
#include "catalog/feeds.h"
#include "connect/registry.h"
#include "run/outside.h"
#include "run/time_limit.h"

namespace tablecast::engine {
namespace {

ConnectorUse connector_of(const Function& function) {
  const auto& connector = function.definition->connector;
  return connector ? ConnectorUse{function.connector.type, connector->options} : ConnectorUse();
}

std::shared_ptr<const connect::ChangeFeed> make_feed(const ConnectorUse& connector) {
  return connect::find_connector(connector.type).make_feed(JsonObject(parse_json(connector.options)));
}

std::string setup_of(const Function& function, std::optional<ConnectionKey> connection) {
  const auto& batch = function.definition->batch;
  return to_text({function.name.text(), function.enabled, connection.value_or({}).value, function.connector.type,
                  connector_of(function).options, batch.least_seconds, batch.most_seconds, batch.most_rows,
                  batch.most_bytes});
}

}  // namespace

Streams::Streams(catalog::Catalog& catalog, Home home, std::function<void(FunctionKey)> request_plan)
    : catalog_(catalog), home_(std::move(home)), request_plan_(std::move(request_plan)) {}

void Streams::update(const Topology& topology) {
  const std::lock_guard updating(updating_);
  if (shutdown_.stop_requested()) return;
  auto ended = entries_;
  for (const auto& [key, function] : topology.functions()) {
    if (!function.definition->is_stream()) continue;
    ended.erase(key);
    keep_going(function, topology.collection(function.project, function.name.collection).connection);
  }
  for (const auto& [key, entry] : ended) {
    entry.stream->follow(std::nullopt);
    const std::lock_guard lock(mutex_);
    entries_.erase(key);
  }
  if (!ended.empty()) release_or_keep_trying();
}

void Streams::keep_going(const Function& function, std::optional<ConnectionKey> connection) {
  const FunctionKey key = function.key;
  if (!entries_.contains(key)) {
    auto stream = std::make_shared<run::Stream>(catalog_, home_, key, [this, key] { request_plan_(key); });
    const std::lock_guard lock(mutex_);
    entries_[key].stream = std::move(stream);
  }
  auto& [stream, setup] = entries_.at(key);
  if (setup == setup_of(function, connection)) return stream->look_at_position();

  const bool is_dataset = function.definition->kind == FunctionKind::dataset;
  if (!is_dataset) stream->follow(std::nullopt);
  try {
    catalog::Transaction transaction(catalog_.database);
    catalog::Feeds(catalog_.database).describe(key, connection, connector_of(function));
    transaction.commit();
  } catch (const Error& error) {
    halt(formatted("Stopping, as a stream could not be recorded. {}", error.what()));
  }
  setup = setup_of(function, connection);
  if (is_dataset || !function.enabled) return;
  try {
    stream->follow(run::StreamSource{make_feed(connector_of(function)), catalog_.connections.get(connection.value()),
                                     function.definition->batch},
                   "To go on from a new snapshot, run: tablecast fn trigger --full " + function.name.text());
  } catch (const Error& error) {
    log_error(formatted("{} cannot start: {}", function.name.text(), error.what()));
  }
}

std::shared_ptr<run::Stream> Streams::find(FunctionKey function) const {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(function);
  return found == entries_.end() ? nullptr : found->second.stream;
}

void Streams::release_datasets_with(DatasetRelease release) {
  const std::lock_guard updating(updating_);
  release_dataset_ = std::move(release);
  if (release_dataset_) keep_releasing(std::chrono::seconds(0));
}

void Streams::release(const catalog::Leftover& leftover) {
  const Connection connection = catalog_.connections.get(leftover.connection.value());
  const ScratchFolder scratch(home_.scratch());
  run::RunLog unread;
  run::TimeLimit(limits::connection_check_seconds, shutdown_.get_token()).spend([&](const std::stop_token& stop) {
    if (leftover.connector.type.empty()) {
      if (!release_dataset_) fail(Code::unavailable, "Datasets are not open");
      return release_dataset_({connection, scratch, home_.root, stop, log_info}, leftover.notes);
    }
    run::Outside{connection, scratch, home_, unread}.call(stop, [&](const connect::Session& session) {
      make_feed(leftover.connector)->release(session, leftover.notes);
    });
  });
}

bool Streams::release_deleted() {
  catalog::Feeds feeds(catalog_.database);
  bool is_done = true;
  for (const auto& leftover : feeds.leftovers(entries_ | std::views::keys | std::ranges::to<std::vector>())) {
    try {
      if (!leftover.notes.empty()) release(leftover);
      catalog::Transaction transaction(catalog_.database);
      feeds.forget(leftover.function);
      transaction.commit();
    } catch (const std::exception& error) {
      log_error(
          formatted("What a deleted stream made at its source is still there. Trying again later. {}", error.what()));
      is_done = false;
    }
  }
  return is_done;
}

void Streams::release_or_keep_trying() {
  if (!release_deleted()) keep_releasing(std::chrono::seconds(5));
}

void Streams::keep_releasing(std::chrono::seconds first_pause) {
  if (std::exchange(is_releasing_, true)) return;
  releaser_ = std::jthread([this, first_pause] {
    std::unique_lock updating(updating_);
    for (auto pause = first_pause;;
         pause = std::min(2 * pause + std::chrono::seconds(5), std::chrono::seconds(3'600))) {
      std::condition_variable_any().wait_for(updating, shutdown_.get_token(), pause, [] { return false; });
      if (shutdown_.stop_requested() || release_deleted()) break;
    }
    is_releasing_ = false;
  });
}

void Streams::shut_down() {
  shutdown_.request_stop();
  const std::lock_guard updating(updating_);
  for (const auto& [key, entry] : entries_) entry.stream->follow(std::nullopt);
  // Their threads end with them, but for those that an attempt still holds.
  decltype(entries_) ended;
  const std::lock_guard lock(mutex_);
  ended.swap(entries_);
}

}  // namespace tablecast::engine
