// The types of location. A new one is a subclass of LocationKind, a subclass of Link, and a line in location.cpp.
#pragma once

#include <chrono>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "connect/change_feed.h"
#include "dataset/location/location.h"
#include "db/table_name.h"

namespace tablecast::dataset {

// How often an idle dataset asks whether its server is there.
constexpr std::chrono::milliseconds heartbeat_interval(3'000);  // LIMIT

// What a connection is tuned for.
enum class Workload { objects, bulk, feed };

// How a type of location reads its database's log of changes. `name` is for what the feed creates in the database.
class LocationLog {
 public:
  // Throws `invalid`, naming each missing setting and grant with the statement that mends it.
  virtual void check(const connect::Session& session, const std::string& name) const = 0;
  // A feed that takes a snapshot only when it is told to, and gives no change after the position `until`, if given.
  virtual std::unique_ptr<connect::ChangeFeed> feed(std::vector<db::TableName> tables, const std::string& name,
                                                    const std::string& until) const = 0;
  // Logs that what the feed created could not be removed, and how a person can remove it.
  virtual void report_unreleased(const Error& /*error*/, const std::string& /*name*/) const {}

 protected:
  ~LocationLog() = default;
};

// What differs between types of location before there is a connection. Each has one object, which holds no state and is
// never destroyed.
class LocationKind {
 public:
  // The connector whose connection fields it takes, if any.
  virtual std::string_view connector() const = 0;
  virtual std::unique_ptr<Link> connect(LinkPool& pool, Workload workload, const std::stop_token& stop) const = 0;
  // See Location::feed.
  virtual std::shared_ptr<const connect::ChangeFeed> feed(std::shared_ptr<LinkPool> pool) const = 0;
  // If it captures from its database's log. Its feed is then log_feed.
  virtual const LocationLog* log() const { return nullptr; }

  // It can go down or fail over, and asking whether it has costs nothing.
  virtual bool is_server() const { return false; }
  // The name under which the state table records the dataset.
  virtual std::string owner(const LocationSettings& settings) const { return settings.owner; }
  // False if connecting would create the database.
  virtual bool exists(const LocationSettings& /*settings*/) const { return true; }
  // Whether the database stays when the dataset is deleted.
  virtual bool outlives_dataset() const { return true; }
  // True if the tables have triggers, but not all that a migration would give them.
  virtual bool lacks_triggers(LinkPool& /*pool*/) const { return false; }

 protected:
  ~LocationKind() = default;
};

const LocationKind& embedded_kind();
const LocationKind& postgres_kind();
const LocationKind& mysql_kind();
const LocationKind& snowflake_kind();

}  // namespace tablecast::dataset
