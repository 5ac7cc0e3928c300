#include "dataset/location/location.h"

#include "dataset/location/kinds.h"
#include "dataset/location/link_pool.h"
#include "dataset/location/log_feed.h"
#include "dataset/location/migration.h"

namespace tablecast::dataset {
namespace {

constexpr std::chrono::seconds lock_patience(3);  // LIMIT

}  // namespace

std::string connector_of_location(const std::string& type) { return std::string(location_kind(type).connector); }

Location::Location(LocationSettings settings, ObjectSchemas schemas, const Home& home, std::stop_token stop)
    : pool_(std::make_shared<LinkPool>(std::move(settings), std::move(schemas), home, std::move(stop))) {}

Location::~Location() = default;

const ObjectSchemas& Location::schemas() const { return pool_->schemas; }

void Location::check() {
  pool_->redacting([&] { check_migration(*pool_); });
  check_log(*pool_);
}

void Location::migrate() {
  pool_->redacting([&] { migrate_pool(*pool_); });
}

bool Location::lacks_triggers() {
  return pool_->kind.is_embedded && pool_->connect(Workload::objects)->lacks_triggers();
}

std::string Location::probe(const std::stop_token& stop) {
  std::string summary;
  pool_->redacting([&] {
    const auto link = pool_->connect(Workload::objects, stop);
    for (std::size_t slot = 0; slot < schemas().size(); ++slot) {
      at_place(formatted("Schema '{}'", schemas()[slot].name), [&] {
        link->read_objects(slot, "WHERE 1 = 0", {}, [](connect::sql::Row /*object*/) {});
        // It waits for no writer, but needs what a write does.
        if (pool_->kind.is_server)
          link->run(formatted("UPDATE {} SET id = id WHERE 1 = 0", link->table(slot).quoted_name));
      });
    }
    summary = pool_->kind.is_embedded ? "The embedded location is open" : redact(link->sql().summary());
  });
  return summary;
}

void Location::release() {
  pool_->redacting([&] { release_pool(*pool_); });
}

std::unique_ptr<Writing> Location::write(const std::stop_token& stop, const std::function<void(Link&)>& prepare) {
  auto link = pool_->connect(Workload::bulk, stop);
  const auto lock_stop = link->session().stop;
  const bool has_begun = link->begin_staging();
  prepare(*link);
  auto guard = has_begun ? pool_->write_lock.acquire_by(std::chrono::steady_clock::now() + lock_patience, lock_stop)
                         : pool_->write_lock.acquire(lock_stop);
  if (!guard) {
    // The writer may be waiting for a pooler to give it the very session that this transaction holds.
    link->run("ROLLBACK");
    guard = pool_->write_lock.acquire(lock_stop);
    link->begin_staging();
    prepare(*link);
  }
  return std::make_unique<Writing>(std::move(guard), std::move(link), made_in_bulk, has_begun);
}

std::unique_ptr<Snapshot> Location::snapshot(const std::stop_token& stop) {
  return std::make_unique<Snapshot>(pool_->connect(Workload::objects, stop));
}

std::string Location::redact(std::string_view text) const { return pool_->settings.connection.redact(text); }

std::shared_ptr<const connect::ChangeFeed> Location::feed() { return pool_->kind.feed(pool_); }

}  // namespace tablecast::dataset
