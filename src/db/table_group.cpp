#include "db/table_group.h"

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "db/rearrangement.h"

namespace tablecast::db {

using Action = ForeignKey::Action;

std::optional<Error> attempt(SqlSession& database, const std::string& savepoint, const std::function<void()>& work) {
  database.execute("SAVEPOINT " + savepoint);
  try {
    work();
    return std::nullopt;
  } catch (const Error& error) {
    if (error.code() != Code::invalid) throw;
    database.execute("ROLLBACK TO SAVEPOINT " + savepoint);
    return error;
  }
}

Names Departures::columns(std::string_view stem, const ForeignKey& key) {
  Names names;
  for (std::size_t i = 0; i < key.columns.size(); ++i) names.push_back(formatted("{}{}", stem, i));
  return names;
}

TableGroup::TableGroup(WriteDialect& dialect, const std::vector<TableName>& tables, bool follows_keys)
    : dialect_(dialect), database_(dialect.database()) {
  for (const auto& name : tables) {
    auto& table = tables_.emplace_back(follows_keys ? dialect.qualified(name) : name, name.shown());
    if (follows_keys) table.keys_from = dialect.keys_from(table.name);
  }
  sort();
}

void TableGroup::sort() {
  std::vector<bool> is_visited(tables_.size());
  const auto visit = [&](this const auto& self, std::size_t position) -> void {
    if (is_visited[position]) return;
    is_visited[position] = true;
    for (const auto& key : tables_[position].keys_from) {
      if (const auto* parent = find(key.parent)) self(parent - tables_.data());
    }
    order_.push_back(position);
  };
  for (std::size_t position = 0; position < tables_.size(); ++position) visit(position);
}

TableGroup::Table* TableGroup::find(const TableName& qualified) {
  const auto found = std::ranges::find(tables_, qualified, &Table::name);
  return found == tables_.end() ? nullptr : &*found;
}

std::vector<TableGroup::Table*> TableGroup::merged() {
  std::vector<Table*> tables;
  for (const auto position : order_) {
    if (tables_[position].merge) tables.push_back(&tables_[position]);
  }
  return tables;
}

std::vector<ForeignKey> TableGroup::keys_to(const TableName& parent) {
  auto keys = dialect_.keys_to(parent);
  for (auto& key : keys) {
    const auto child = std::ranges::find_if(tables_, [&](const Table& table) {
      return std::ranges::contains(table.keys_from, key.declared_on, &ForeignKey::declared_on);
    });
    if (child != tables_.end()) key.child = child->name;
  }
  return keys;
}

const std::vector<ForeignKey>& TableGroup::keys_to(Table& table) {
  if (!table.keys_to) table.keys_to = keys_to(table.name);
  return *table.keys_to;
}

bool TableGroup::is_linked(const Table& table) {
  return std::ranges::any_of(table.keys_from, [&](const ForeignKey& key) { return find(key.parent) != nullptr; }) ||
         std::ranges::any_of(tables_, [&](const Table& child) {
           return std::ranges::contains(child.keys_from, table.name, &ForeignKey::parent);
         });
}

bool TableGroup::closes_cycle(const Table& table, bool counts_itself) {
  for (const auto position : order_) {
    const Table& child = tables_[position];
    const bool refers = std::ranges::contains(child.keys_from, table.name, &ForeignKey::parent);
    if (&child == &table) return refers && counts_itself;
    if (refers) return true;
  }
  return false;
}

const std::optional<Departures>& TableGroup::departures(const ForeignKey& key) {
  for (const auto& [known, departures] : departures_) {
    if (known.parent == key.parent && known.referenced == key.referenced) return departures;
  }
  auto& departures = departures_.emplace_back(key, std::nullopt).second;
  const Merge* merge = find(key.parent)->merge;
  if (!merge || (!merge->removes() && merge->changeable(key.referenced).empty())) return departures;
  std::string values;
  Names given;
  Names given_old;
  for (std::size_t i = 0; i < key.referenced.size(); ++i) {
    const auto& name = key.referenced[i];
    const bool is_given = merge->has_column(name);
    values += formatted("{0} AS old{2}, {1} AS new{2}, ", dialect_.listed("t", {name}),
                        dialect_.listed(is_given ? "s" : "t", {name}), i);
    if (is_given) given.push_back(name);
    if (is_given) given_old.push_back(formatted("old{}", i));
  }
  const auto table = dialect_.create_from(formatted("SELECT {}COALESCE(s.tablecast_removes, 1) AS goes, 0 AS passes {}",
                                                    values, merge->going_or_changing(key.referenced)));
  if (!has_rows(table)) return departures;
  const bool any_pass =
      !given.empty() && database_.execute(formatted("UPDATE {} SET passes = 1 WHERE ({}) IN ({})", table,
                                                    join(given_old, ", "), merge->written(given))) > 0;
  dialect_.analyze(table);
  return departures = Departures{table, any_pass};
}

bool TableGroup::has_rows(const std::string& from) {
  return !database_.select(formatted("SELECT 1 FROM {} LIMIT 1", from)).empty();
}

void TableGroup::keep_own_rows() {
  for (const Table& child : tables_) {
    for (const auto& key : child.keys_from) {
      if (!key.acts() || !find(key.parent) || !departures(key)) continue;
      const auto refers = formatted("({}) IN (SELECT {} FROM {} WHERE passes = 0)", dialect_.listed("t", key.columns),
                                    join(Departures::columns("old", key), ", "), departures(key)->table);
      const Merge* merge = child.merge;
      const auto is_given = [&](const std::string& name) { return merge->has_column(name); };
      std::vector<std::string> searches{formatted("{} AS t WHERE {}", database_.quoted(child.name), refers)};
      if (merge && std::ranges::all_of(key.columns, is_given)) {
        searches[0] += " AND NOT " + merge->is_staged();
        searches.push_back(formatted("({}) AS t WHERE {}", merge->written(key.columns), refers));
      } else if (merge) {
        if (key.on_delete != Action::cascade) continue;  // It changes only a column of the table's own.
        searches[0] += formatted(" AND NOT ({})", merge->goes());
      }
      for (const auto& from : searches) {
        const auto found =
            database_.select(formatted("SELECT {} FROM {} LIMIT 1", dialect_.listed("t", key.columns), from));
        if (found.empty()) continue;
        fail(Code::invalid,
             "Table '{}': Its row with {} = '{}' refers to a row that '{}' is to lose. That would change '{}' through "
             "a foreign key. Give both tables frames of the same moment",
             child.shown, join(key.columns, ", "), join(found[0], "', '"), find(key.parent)->shown, child.name.shown());
      }
    }
  }
}

void TableGroup::keep_other_rows(Table& parent,
                                 const std::function<std::optional<Error>(const TableName&)>& objection) {
  if (!parent.merge->removes()) return;
  for (const auto& key : keys_to(parent)) {
    if (key.on_delete == Action::refuse || find(key.child)) continue;
    const auto error = objection(key.child);
    if (!error || !departures(key)) continue;
    if (has_rows(formatted("{} AS t WHERE ({}) IN (SELECT {} FROM {} WHERE goes = 1)", database_.quoted(key.child),
                           dialect_.listed("t", key.columns), join(Departures::columns("old", key), ", "),
                           departures(key)->table))) {
      throw Error(*error);
    }
  }
}

// Whether the plain order could succeed with a wrong result.
bool TableGroup::needs_rearranging() {
  for (const Table* table : merged()) {
    const Merge& merge = *table->merge;
    if (merge.keys().empty()) return true;
    const auto fixed = merge.insert_only();
    if (!fixed.empty() &&
        has_rows(formatted("{} AS t WHERE {}", database_.quoted(table->name), merge.changes_in(fixed))))
      return true;
  }
  return std::ranges::any_of(tables_, [&](const Table& child) {
    return std::ranges::any_of(child.keys_from, [&](const ForeignKey& key) {
      const Table* parent = find(key.parent);
      if (!key.acts() || !parent || !parent->merge) return false;
      // A cascade into a child's key would move its rows away from the keys that are to be removed.
      if (child.merge && std::ranges::find_first_of(key.columns, child.merge->keys()) != key.columns.end() &&
          !parent->merge->changeable(key.referenced).empty() && departures(key) &&
          has_rows(departures(key)->table + " WHERE goes = 0")) {
        return true;
      }
      // When a value passes to another row, the action would hit the children that now belong to that row.
      const auto is_referenced = [&](const std::string& name) { return std::ranges::contains(key.referenced, name); };
      return !std::ranges::all_of(parent->merge->keys(), is_referenced) && departures(key) && departures(key)->any_pass;
    });
  });
}

// Removing first frees unique values for new rows. Removing last lets children leave a parent that goes.
void TableGroup::merge_in_order() {
  const auto tables = merged();
  const auto run = [&](const Table* table, const std::string& statement) {
    if (!statement.empty()) at_place(formatted("Table '{}'", table->shown), [&] { database_.execute(statement); });
  };
  const auto remove = [&] {
    for (const Table* table : tables | std::views::reverse) run(table, table->merge->remove());
  };
  const bool has_parents = !std::ranges::all_of(tables_, [](const Table& table) { return table.keys_from.empty(); });
  if (!has_parents) remove();
  for (const Table* table : tables) {
    run(table, table->merge->update());
    run(table, table->merge->insert());
  }
  if (has_parents) remove();
}

void TableGroup::merge() {
  if (merged().empty()) return;
  const auto in_one_step = [&](const std::function<void()>& work) {
    return attempt(database_, "tablecast_merge", [&] { dialect_.with_constraints_deferred(work); });
  };
  std::optional<Error> refusal;
  if (!needs_rearranging()) {
    refusal = in_one_step([&] { merge_in_order(); });
    if (!refusal) return;
  }
  // Outside the savepoints, as they are kept.
  for (Table* table : merged()) {
    for (const auto& key : keys_to(*table)) departures(key);
  }
  std::optional<Error> last;
  for (const auto clashes : {Clashes::left, Clashes::parked, Clashes::lifted}) {
    last = in_one_step([&] { rearrange(*this, clashes); });
    if (!last) return;
  }
  // The plain order names the table, but what it met may have been only its own fault.
  if (refusal && std::string_view(refusal->what()).ends_with(last->what())) throw Error(*refusal);
  if (merged().size() > 1) throw Error(*last);
  throw last->at(formatted("Table '{}'", merged().front()->shown));
}

}  // namespace tablecast::db
