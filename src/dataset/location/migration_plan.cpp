#include "dataset/location/migration_plan.h"

#include <algorithm>

#include "base/text.h"
#include "dataset/location/link_pool.h"
#include "dataset/location/state_table.h"

namespace tablecast::dataset {

using namespace connect::sql;

namespace {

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

}  // namespace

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

}  // namespace tablecast::dataset
