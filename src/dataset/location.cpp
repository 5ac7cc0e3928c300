#include "dataset/location.h"

#include "dataset/location/kinds.h"
#include "dataset/location/log_feed.h"
#include "dataset/location/migration.h"
#include "dataset/location/site.h"

namespace tablecast::dataset {

std::string connector_of_location(const std::string& type) { return std::string(location_kind(type).connector); }

Location::Location(LocationSettings settings, ObjectSchemas schemas, const Home& home, std::stop_token stop)
    : site_(std::make_shared<Site>(std::move(settings), std::move(schemas), home, std::move(stop))) {}

Location::~Location() = default;

const ObjectSchemas& Location::schemas() const { return site_->schemas; }

void Location::check() {
  site_->redacting([&] { check_migration(*site_); });
  check_log(*site_);
}

void Location::migrate() {
  site_->redacting([&] { migrate_site(*site_); });
}

void Location::release() {
  site_->redacting([&] { release_site(*site_); });
}

std::unique_ptr<Writing> Location::write(const std::stop_token& stop, const std::function<void(Link&)>& prepare) {
  auto link = site_->connect(Purpose::bulk, stop);
  prepare(*link);
  auto turn = site_->writers.take(link->session().stop);
  return std::make_unique<Writing>(std::move(turn), std::move(link), made_in_bulk);
}

std::unique_ptr<Snapshot> Location::snapshot(const std::stop_token& stop) {
  return std::make_unique<Snapshot>(site_->connect(Purpose::objects, stop));
}

std::string Location::redact(std::string_view text) const { return site_->settings.connection.redact(text); }

std::shared_ptr<const connect::ChangeFeed> Location::feed() { return site_->kind.feed(site_); }

}  // namespace tablecast::dataset
