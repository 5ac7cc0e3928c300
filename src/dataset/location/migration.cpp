#include "dataset/location/migration.h"

#include <algorithm>
#include <set>

#include "base/ids.h"
#include "base/text.h"
#include "dataset/location/link_pool.h"
#include "dataset/location/migration_plan.h"
#include "dataset/location/outbox.h"
#include "dataset/location/state_table.h"

namespace tablecast::dataset {
namespace {

// The same on every location, so that a dataset's file can move between them.
void check_definition(const LinkPool& pool) {
  for (const auto& schema : pool.schemas) {
    if (to_lower(schema.name).starts_with("sqlite_")) {
      fail(Code::invalid, "Schema '{}': names that start with sqlite_ are reserved", schema.name);
    }
    at_place(formatted("Schema '{}'", schema.name), [&] { check_column_names(schema.columns()); });
  }
}

// The steps go in an order that leaves a state that can be planned from after each: see migration_plan.h.
class Migration {
 public:
  explicit Migration(Link& link) : link_(link), database_(link.sql()), pool_(link.pool()), state_(link) {}

  void run() {
    begin();
    plan_ = plan_migration(link_);
    link_.remove_triggers();
    drop_unused();
    prepare_own_tables();
    // DDL has ended the transaction.
    if (!database_.dialect().transactional_ddl) begin();
    record();
    for (const auto& table : plan_.tables) {
      at_place(formatted("Schema '{}'", pool_.schemas[table.slot].name),
               [&] { table.exists ? alter(table) : create(link_.table(table.slot)); });
    }
    link_.add_triggers();
    link_.run("COMMIT");
  }

 private:
  void begin() { link_.run(std::string(database_.dialect().begin_writing)); }

  void drop_unused() {
    for (const auto& name : plan_.dropped) database_.execute("DROP TABLE IF EXISTS " + database_.quoted(name));
    for (const auto& table : plan_.tables) {
      for (const auto& name : table.dropped) alter_table(table, "DROP COLUMN " + database_.quoted(name));
    }
  }

  void prepare_own_tables() {
    if (!state_.exists()) state_.create();
    std::size_t properties = 0;
    for (const auto& table : plan_.tables) properties = std::max(properties, table.layout.properties.size());
    Outbox(link_).prepare(OutboxLayout::first_property_place + properties);
  }

  void record() {
    // Changing this row also waits for a write of the last server's that is still in flight.
    if (!link_.become_writer(random_id())) state_.set(state::writer, random_id());
    if (!state_.get(state::epoch)) state_.set(state::epoch, random_id());
    // Capture starts from the tables as they are, with whatever direct SQL has done so far.
    const bool starts_capture = pool_.settings.captures && !state_.get(state::captures);
    pool_.settings.captures ? state_.set(state::captures, "on") : state_.remove(state::captures);

    for (const auto& name : plan_.dropped) state_.remove(claim_name(name));
    std::vector<RowChange> reloads;
    for (const auto& table : plan_.tables) {
      if (!table.is_recorded) state_.take_claim(pool_.schemas[table.slot].name, table.layout);
      if (!table.is_recorded || !table.added.empty() || starts_capture) reloads.push_back({table.slot});
    }
    Outbox(link_).append(reloads, made_in_bulk, now());
  }

  std::string definition(const ObjectTable& table, std::size_t field) {
    return table.quoted_columns[field] + " " + link_.column_clause(table, field);
  }

  void create(const ObjectTable& table) {
    std::string columns;
    for (std::size_t i = 0; i < table.fields.size(); ++i) columns += formatted("\n  {},", definition(table, i));
    database_.execute(
        formatted("CREATE TABLE {} ({}\n  PRIMARY KEY (id)\n){}", table.quoted_name, columns, link_.table_options()));
  }

  void alter(const TablePlan& plan) {
    const auto& table = link_.table(plan.slot);
    const auto is_required = [&](std::size_t field) { return table.fields[field].required; };
    if (std::ranges::any_of(plan.added, is_required) || std::ranges::any_of(plan.nullability_changed, is_required)) {
      link_.before_requiring(plan.slot, plan.added);
    }
    for (const auto field : plan.added) alter_table(plan, "ADD COLUMN " + definition(table, field));
    for (const auto field : plan.nullability_changed) alter_table(plan, link_.nullability_clause(table, field));
  }

  void alter_table(const TablePlan& plan, const std::string& change) {
    database_.execute(formatted("ALTER TABLE {} {}", link_.table(plan.slot).quoted_name, change));
  }

  Link& link_;
  connect::sql::SqlSession& database_;
  LinkPool& pool_;
  StateTable state_;
  MigrationPlan plan_;
};

}  // namespace

void check_migration(LinkPool& pool) {
  check_definition(pool);
  if (pool.kind.is_embedded && !exists(Path(pool.settings.connection.get("path")))) return;
  plan_migration(*pool.connect(Workload::objects));
}

void migrate_pool(LinkPool& pool) {
  check_definition(pool);
  const auto guard = pool.write_lock.acquire(pool.stop);
  Migration(*pool.connect(Workload::objects)).run();
  pool.commits.notify();
}

void release_pool(LinkPool& pool) {
  if (pool.kind.is_embedded) return;
  const auto guard = pool.write_lock.acquire(pool.stop);
  const auto link = pool.connect(Workload::objects);
  StateTable state(*link);
  if (state.exists()) state.remove_all();
  Outbox(*link).drop();
  link->release();
}

}  // namespace tablecast::dataset
