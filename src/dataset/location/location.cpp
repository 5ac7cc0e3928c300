#include "dataset/location/location.h"

#include <array>

#include "base/text.h"
#include "dataset/location/kinds.h"
#include "dataset/location/link_pool.h"
#include "db/frame_sink.h"

namespace tablecast::dataset {

using namespace db;

namespace {

constexpr std::chrono::seconds lock_patience(3);  // LIMIT

const LocationKind& location_kind(std::string_view type) {
  constexpr std::array kinds{std::pair{"embedded", embedded_kind}, std::pair{"postgres", postgres_kind},
                             std::pair{"mysql", mysql_kind}, std::pair{"snowflake", snowflake_kind}};
  std::vector<std::string> types;
  for (const auto& [name, kind] : kinds) {
    if (name == type) return kind();
    types.emplace_back(name);
  }
  fail(Code::invalid, "'{}' is not a type of location. Use one of {}", type, join(types, ", "));
}

}  // namespace

std::string connector_of_location(const std::string& type) { return std::string(location_kind(type).connector()); }

Location::Location(LocationSettings settings, ObjectSchemas schemas, const Home& home, std::stop_token stop) {
  const auto& kind = location_kind(settings.type);
  pool_ = std::make_shared<LinkPool>(kind, std::move(settings), std::move(schemas), home, std::move(stop));
}

const ObjectSchemas& Location::schemas() const { return pool_->schemas; }

bool Location::lacks_triggers() { return pool_->kind.lacks_triggers(*pool_); }

std::string Location::probe(const std::stop_token& stop) {
  std::string summary;
  pool_->redacting([&] {
    const auto link = pool_->connect(Workload::objects, stop);
    for (std::size_t slot = 0; slot < schemas().size(); ++slot) {
      at_place(formatted("Schema '{}'", schemas()[slot].name), [&] {
        link->read_objects(slot, "WHERE 1 = 0", {}, [](Row /*object*/) {});
        // It waits for no writer, but needs what a write does.
        if (pool_->kind.is_server())
          link->run(formatted("UPDATE {} SET id = id WHERE 1 = 0", link->table(slot).quoted_name));
      });
    }
    summary = link->summary();
  });
  return summary;
}

std::unique_ptr<WriteTransaction> Location::write(const std::stop_token& stop,
                                                  const std::function<void(Link&)>& prepare) {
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
  return std::make_unique<WriteTransaction>(std::move(guard), std::move(link), made_in_bulk, has_begun);
}

std::unique_ptr<Snapshot> Location::snapshot(const std::stop_token& stop) {
  return std::make_unique<Snapshot>(pool_->connect(Workload::objects, stop));
}

std::string Location::redact(std::string_view text) const { return pool_->settings.connection.redact(text); }

std::shared_ptr<const connect::ChangeFeed> Location::feed() { return pool_->kind.feed(pool_); }

Snapshot::Snapshot(std::unique_ptr<Link> link) : link_(std::move(link)) { link_->begin_snapshot(); }

Scan Snapshot::scan(std::size_t slot, const ScratchFolder& folder) { return scan_table(*link_, slot, folder); }

Scan scan_table(Link& link, std::size_t slot, const ScratchFolder& folder) {
  const auto& own = link.session();
  const connect::Session session{own.connection, folder, own.home, own.stop, own.log};
  const Overrides no_overrides;
  FrameSink sink(session, no_overrides);
  sink.start(link.pool().schemas.at(slot).columns());
  link.read_objects(slot, "", {},
                    [&](Row row) { sink.add([&](std::size_t column, Arena& /*arena*/) { return row[column]; }); });
  return sink.finish();
}

}  // namespace tablecast::dataset
