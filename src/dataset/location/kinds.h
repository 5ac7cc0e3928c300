// The types of location. A new one is a Link, and a line in kinds.cpp.
#pragma once

#include <chrono>
#include <memory>
#include <stop_token>
#include <string_view>

#include "connect/change_feed.h"

namespace tablecast::dataset {

class Link;
class LinkPool;
struct LocationLog;

// How often an idle dataset asks whether its server is there.
constexpr std::chrono::milliseconds heartbeat_interval(3'000);  // LIMIT

// What a connection is tuned for.
enum class Workload { objects, bulk, feed };

struct LocationKind {
  std::string_view type;
  std::string_view connector;  // Whose connection fields it takes.
  // A file of ours alone. It has no other owner, and a commit's outcome is always known.
  bool is_embedded = false;
  bool is_server = false;  // It can go down, and asking whether it has costs nothing.
  std::unique_ptr<Link> (*connect)(LinkPool& pool, Workload workload, const std::stop_token& stop) = nullptr;
  std::shared_ptr<const connect::ChangeFeed> (*feed)(std::shared_ptr<LinkPool> pool) = nullptr;
  const LocationLog* log = nullptr;  // If it captures from its database's log. Its feed is then log_feed.
};

// Throws `invalid`, naming the types that there are.
const LocationKind& location_kind(std::string_view type);

std::unique_ptr<Link> connect_embedded(LinkPool& pool, Workload workload, const std::stop_token& stop);
std::unique_ptr<Link> connect_postgres(LinkPool& pool, Workload workload, const std::stop_token& stop);
std::unique_ptr<Link> connect_mysql(LinkPool& pool, Workload workload, const std::stop_token& stop);
std::unique_ptr<Link> connect_snowflake(LinkPool& pool, Workload workload, const std::stop_token& stop);
std::shared_ptr<const connect::ChangeFeed> snowflake_feed(std::shared_ptr<LinkPool> pool);

}  // namespace tablecast::dataset
