// Location::check, migrate and release: making a location's tables match the dataset's schemas.
//
// A table or column counts as the dataset's if the state table says so and it really exists. So a migration that was
// cut short, where DDL is not transactional, is simply planned again.

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

#include "base/ids.h"
#include "base/text.h"
#include "dataset/location/link.h"
#include "dataset/location/link_pool.h"
#include "dataset/location/log_feed.h"
#include "dataset/location/outbox.h"
#include "dataset/location/state_table.h"

namespace tablecast::dataset {

using namespace db;

namespace {

struct TablePlan {
  std::size_t slot = 0;
  bool exists = false;
  std::vector<std::string> dropped;  // Columns that hold only nulls.
  std::vector<std::size_t> added;    // Fields.
  std::vector<std::size_t> nullability_changed;
  OutboxLayout layout;
  bool is_recorded = false;  // The state table already gives the dataset this table, with this layout.
};

// What must change in a location for it to hold the dataset's schemas.
struct MigrationPlan {
  std::vector<TablePlan> tables;
  std::vector<std::string> dropped;  // Tables that are empty, or gone already.
};

bool has_rows(SqlSession& database, const std::string& table, const std::string& condition = "1 = 1") {
  return !database.select(formatted("SELECT 1 FROM {} WHERE {} LIMIT 1", database.quoted(table), condition)).empty();
}

class TablePlanner {
 public:
  TablePlanner(Link& link, std::size_t slot, TableInfo actual, OutboxLayout recorded)
      : database_(link.sql()),
        table_(link.table(slot)),
        properties_(link.pool().schemas[slot].properties),
        columns_(std::move(actual.columns)),
        plan_{.slot = slot, .exists = true, .layout = std::move(recorded)} {}

  TablePlan plan() {
    for (auto& old : plan_.layout.properties) {
      const auto wanted = std::ranges::find(properties_, old.name, &Property::name);
      if (old.name.empty() || (wanted != properties_.end() && as_optional(*wanted) == old)) continue;
      drop(old, wanted == properties_.end() ? nullptr : &*wanted);
      old = {};
    }
    for (std::size_t i = 0; i < properties_.size(); ++i) place(properties_[i], i + 1);
    return std::move(plan_);
  }

 private:
  bool has_any(const std::string& column, std::string_view test) {
    return has_rows(database_, table_.name.name, formatted("{} {}", database_.quoted(column), test));
  }

  void drop(const Property& old, const Property* wanted) {
    if (std::erase_if(columns_, [&](const SqlColumn& column) { return to_lower(column.name) == to_lower(old.name); }) ==
        0)
      return;
    if (has_any(old.name, "IS NOT NULL")) {
      if (!wanted) {
        fail(Code::invalid, "Removing property '{}' would lose data. Keep it, or first set it to null in every object",
             old.name);
      }
      fail(Code::invalid, "Changing property '{}' from {} to {} could lose data. Add a property of another name",
           old.name, type_text(old), type_text(as_optional(*wanted)));
    }
    plan_.dropped.push_back(old.name);
  }

  void place(const Property& property, std::size_t field) {
    const bool is_recorded = std::ranges::contains(plan_.layout.properties, as_optional(property));
    if (!is_recorded) plan_.layout.properties.push_back(as_optional(property));
    const auto column = std::ranges::find_if(
        columns_, [&](const SqlColumn& other) { return to_lower(other.name) == to_lower(property.name); });
    if (column == columns_.end()) {
      if (property.required && has_rows(database_, table_.name.name)) {
        fail(Code::invalid,
             "The new property '{}' cannot be required, as there are objects already. Add it as optional, and fill it "
             "in first",
             property.name);
      }
      plan_.added.push_back(field);
    } else if (!is_recorded) {
      fail(Code::conflict, "The table has a column '{}' that the dataset did not create. Rename one of the two",
           column->name);
    } else if (column->nullable == property.required) {
      if (property.required && has_any(property.name, "IS NULL")) {
        fail(Code::invalid, "Property '{}' cannot become required while some objects lack it", property.name);
      }
      plan_.nullability_changed.push_back(field);
    }
  }

  SqlSession& database_;
  const ObjectTable& table_;
  const std::vector<Property>& properties_;
  std::vector<SqlColumn> columns_;
  TablePlan plan_;
};

TablePlan plan_table(Link& link, std::size_t slot, const Claim* claim) {
  const bool is_ours = claim != nullptr && claim->owner == link.pool().owner;
  auto actual = link.sql().describe(link.table(slot).name);
  if (!actual) {
    // Changes of a table that was dropped by hand may still be in the outbox, so its layout goes on.
    auto layout = is_ours ? claim->layout : OutboxLayout();
    for (const auto& property : link.pool().schemas[slot].properties) {
      if (std::ranges::contains(layout.properties, as_optional(property))) continue;
      std::ranges::replace_if(
          layout.properties, [&](const auto& old) { return old.name == property.name; }, Property());
      layout.properties.push_back(as_optional(property));
    }
    return {.slot = slot, .layout = std::move(layout)};
  }
  if (!claim) {
    fail(Code::conflict,
         "The database has a table of this name that no dataset created. Rename the schema, or use another database");
  }
  if (!is_ours && !claim->is_released) {
    fail(Code::conflict, "Its table belongs to another dataset. If that one is gone, free its tables by running: {}",
         StateTable(link).release_statement(claim->owner));
  }
  auto plan = TablePlanner(link, slot, std::move(*actual), claim->layout).plan();
  plan.is_recorded = is_ours && plan.layout.properties == claim->layout.properties;
  return plan;
}

// Only reads. Refuses by name whatever would lose data or take another's table.
MigrationPlan plan_migration(Link& link) {
  const auto& pool = link.pool();
  StateTable state(link);
  const auto claims = state.exists() ? state.claims() : std::vector<Claim>();
  MigrationPlan plan;
  for (const auto& claim : claims) {
    if (claim.owner != pool.owner || claim.is_released) continue;
    if (std::ranges::contains(pool.schemas, claim.table, &ObjectSchema::name)) continue;
    if (link.sql().describe({.name = claim.table}) && has_rows(link.sql(), claim.table)) {
      fail(Code::invalid, "Removing schema '{}' would lose data. Keep it, or first delete its objects", claim.table);
    }
    plan.dropped.push_back(claim.table);
  }
  for (std::size_t slot = 0; slot < pool.schemas.size(); ++slot) {
    const auto& name = pool.schemas[slot].name;
    const auto claim = std::ranges::find(claims, name, &Claim::table);
    plan.tables.push_back(at_place(formatted("Schema '{}'", name),
                                   [&] { return plan_table(link, slot, claim == claims.end() ? nullptr : &*claim); }));
  }
  return plan;
}

// The same on every location, so that a dataset's file can move between them.
void check_definition(const LinkPool& pool) {
  for (const auto& schema : pool.schemas) {
    if (to_lower(schema.name).starts_with("sqlite_")) {
      fail(Code::invalid, "Schema '{}': names that start with sqlite_ are reserved", schema.name);
    }
    at_place(formatted("Schema '{}'", schema.name), [&] { check_column_names(schema.columns()); });
  }
}

// The steps go in an order that leaves a state that can be planned from after each.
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
  db::SqlSession& database_;
  LinkPool& pool_;
  StateTable state_;
  MigrationPlan plan_;
};

}  // namespace

void Location::check() {
  check_definition(*pool_);
  if (pool_->kind.exists(pool_->settings)) {
    pool_->redacting([&] { plan_migration(*pool_->connect(Workload::objects)); });
  }
  check_log(*pool_);
}

void Location::migrate() {
  check_definition(*pool_);
  const auto guard = pool_->write_lock.acquire(pool_->stop);
  pool_->redacting([&] { Migration(*pool_->connect(Workload::objects)).run(); });
  pool_->commits.notify();
}

void Location::release() {
  if (!pool_->kind.outlives_dataset()) return;
  const auto guard = pool_->write_lock.acquire(pool_->stop);
  pool_->redacting([&] {
    const auto link = pool_->connect(Workload::objects);
    StateTable state(*link);
    if (state.exists()) state.remove_all();
    Outbox(*link).drop();
    link->release();
  });
}

}  // namespace tablecast::dataset
