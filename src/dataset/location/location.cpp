#include "dataset/location/location.h"

#include "dataset/location/kinds.h"
#include "dataset/location/link_pool.h"
#include "dataset/location/log_feed.h"
#include "dataset/location/migration.h"

namespace tablecast::dataset {
namespace {

constexpr std::chrono::seconds turn_patience(3);  // LIMIT

}  // namespace

std::string connector_of_location(const std::string& type) { return std::string(location_kind(type).connector); }

Location::Location(LocationSettings settings, ObjectSchemas schemas, const Home& home, std::stop_token stop)
    : site_(std::make_shared<LinkPool>(std::move(settings), std::move(schemas), home, std::move(stop))) {}

Location::~Location() = default;

const ObjectSchemas& Location::schemas() const { return site_->schemas; }

void Location::check() {
  site_->redacting([&] { check_migration(*site_); });
  check_log(*site_);
}

void Location::migrate() {
  site_->redacting([&] { migrate_site(*site_); });
}

bool Location::lacks_triggers() {
  return site_->kind.is_embedded && site_->connect(Purpose::objects)->lacks_triggers();
}

std::string Location::probe(const std::stop_token& stop) {
  std::string summary;
  site_->redacting([&] {
    const auto link = site_->connect(Purpose::objects, stop);
    for (std::size_t slot = 0; slot < schemas().size(); ++slot) {
      at_place(formatted("Schema '{}'", schemas()[slot].name), [&] {
        link->read_objects(slot, "WHERE 1 = 0", {}, [](connect::sql::Row /*object*/) {});
        // It waits for no writer, but needs what a write does.
        if (site_->kind.is_server)
          link->run(formatted("UPDATE {} SET id = id WHERE 1 = 0", link->table(slot).quoted_name));
      });
    }
    summary = site_->kind.is_embedded ? "The embedded location is open" : redact(link->sql().summary());
  });
  return summary;
}

void Location::release() {
  site_->redacting([&] { release_site(*site_); });
}

std::unique_ptr<Writing> Location::write(const std::stop_token& stop, const std::function<void(Link&)>& prepare) {
  auto link = site_->connect(Purpose::bulk, stop);
  const auto turn_stop = link->session().stop;
  const bool has_begun = link->begin_staging();
  prepare(*link);
  auto turn = has_begun ? site_->writers.take_by(std::chrono::steady_clock::now() + turn_patience, turn_stop)
                        : std::optional(site_->writers.take(turn_stop));
  if (!turn) {
    // The writer may be waiting for a pooler to give it the very session that this transaction holds.
    link->run("ROLLBACK");
    turn.emplace(site_->writers.take(turn_stop));
    link->begin_staging();
    prepare(*link);
  }
  return std::make_unique<Writing>(std::move(*turn), std::move(link), made_in_bulk, has_begun);
}

std::unique_ptr<Snapshot> Location::snapshot(const std::stop_token& stop) {
  return std::make_unique<Snapshot>(site_->connect(Purpose::objects, stop));
}

std::string Location::redact(std::string_view text) const { return site_->settings.connection.redact(text); }

std::shared_ptr<const connect::ChangeFeed> Location::feed() { return site_->kind.feed(site_); }

}  // namespace tablecast::dataset
