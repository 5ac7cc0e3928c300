#include "connectors/warehouse/check.h"

#include <thread>

#include "base/ids.h"
#include "base/retry.h"
#include "base/text.h"
#include "connectors/warehouse/ledger.h"
#include "db/frame_sink.h"

namespace tablecast::connect::warehouse {
namespace {

constexpr std::chrono::seconds clean_up_time(10);  // LIMIT

// What a check makes.
struct Trial {
  std::string name = to_lower("tablecast_check_" + random_id());
  std::optional<TablePath> ledger;

  void remove(Warehouse& warehouse) const {
    if (ledger) warehouse.execute("DROP TABLE IF EXISTS " + warehouse.quoted_path(*ledger));
    warehouse.unstage(name);
  }
};

void try_staging(const Session& session, Warehouse& warehouse, const std::string& name) {
  sql::FrameSink sink(session);
  sink.start({{"c0", {TypeKind::string}}});
  sink.add([](std::size_t /*column*/, sql::Arena& /*arena*/) -> sql::Value { return sql::Text{"check"}; });
  const StagedRows staged{name, sink.finish()};
  warehouse.stage(staged);
  warehouse.select("SELECT c0 FROM " + warehouse.staged_source(staged));
}

// The session may have been stopped, so this gets time of its own.
void remove_after_failure(const Service& service, Session session, const Trial& trial) {
  std::stop_source limit;
  session.stop = limit.get_token();
  const std::jthread timer([&](const std::stop_token& done) {
    sleep_unless_stopped(clean_up_time, done);
    limit.request_stop();
  });
  trial.remove(*service.open(session));
}

}  // namespace

std::string check_connection(const Service& service, const Session& session) {
  const auto warehouse = service.open(session);
  const auto summary = warehouse->summary();
  Ledger ledger(*warehouse, Ledger::table_of(session.connection, service.fold));
  const bool has_ledger = ledger.exists();
  if (has_ledger) ledger.try_access();

  Trial trial;
  try {
    if (!has_ledger) {
      trial.ledger = {ledger.table().catalog, ledger.table().schema, trial.name + "_ledger"};
      ledger.create_as(*trial.ledger);
    }
    at_place("Rows cannot be staged", [&] { try_staging(session, *warehouse, trial.name); });
    trial.remove(*warehouse);
  } catch (const Error& error) {
    try {
      remove_after_failure(service, session, trial);
    } catch (const Error&) {
      fail(error.code(), "{}. What it made under the name '{}' may still be there", error.what(), trial.name);
    }
    throw;
  }
  if (has_ledger) return formatted("{}. The ledger '{}' exists", summary, ledger.table().shown());
  return formatted("{}. The first delivery will create the ledger '{}'", summary, ledger.table().shown());
}

}  // namespace tablecast::connect::warehouse
