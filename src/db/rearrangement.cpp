#include "db/rearrangement.h"

#include <algorithm>
#include <deque>
#include <ranges>

#include "base/text.h"

namespace tablecast::db {
namespace {

using Action = ForeignKey::Action;
using Table = TableGroup::Table;

struct Lifted {
  TableName table;
  std::string copy;
  Names columns;
  Names stored;  // All but the generated ones.
  std::int64_t rows = 0;
  std::int64_t followed = 0;  // The rows that it had when their children were last lifted.
};

class Rearrangement {
 public:
  explicit Rearrangement(TableGroup& group)
      : group_(group), dialect_(group.dialect()), database_(dialect_.database()), tables_(group.merged()) {}

  void run(Clashes clashes) {
    for (Table* table : tables_) {
      lift_obstacles(*table, clashes == Clashes::lifted);
      if (clashes == Clashes::parked) park(*table);
    }
    dialect_.suspends_foreign_keys() ? merge_unchecked() : merge_at_once();
  }

 private:
  void execute(const std::string& statement) {
    if (!statement.empty()) database_.execute(statement);
  }

  Lifted* find_lifted(const TableName& table) {
    const auto found = std::ranges::find(lifted_, table, &Lifted::table);
    return found == lifted_.end() ? nullptr : &*found;
  }

  std::string with_identity(const Names& columns) const {
    auto list = dialect_.listed("t", columns);
    for (const auto& name : dialect_.row_identity()) list += formatted(", t.{0} AS tablecast_{0}", name);
    return list;
  }

  std::string is_in(const Lifted& lifted) const {
    Names matches;
    for (const auto& name : dialect_.row_identity()) matches.push_back(formatted("c.tablecast_{0} = t.{0}", name));
    return formatted("EXISTS (SELECT 1 FROM {} AS c WHERE {})", lifted.copy, join(matches, " AND "));
  }

  void lift(const TableName& table, std::string condition) {
    const auto name = database_.quoted(table);
    Lifted* lifted = find_lifted(table);
    if (!lifted) {
      lifted = &lifted_.emplace_back(table);
      const auto info = database_.describe(table);
      for (const auto& column : info.value().columns) {
        lifted->columns.push_back(column.name);
        if (!column.generated) lifted->stored.push_back(column.name);
      }
      lifted->copy =
          dialect_.create_from(formatted("SELECT {} FROM {} AS t WHERE 1 = 0", with_identity(lifted->columns), name));
    }
    auto columns = database_.quoted_list(lifted->columns);
    for (const auto& identity : dialect_.row_identity()) columns += ", tablecast_" + identity;
    if (!dialect_.suspends_foreign_keys()) condition += " AND NOT " + is_in(*lifted);
    const auto rows =
        database_.execute(formatted("INSERT INTO {} ({}) SELECT {} FROM {} AS t WHERE {}{}", lifted->copy, columns,
                                    with_identity(lifted->columns), name, condition, dialect_.lock_rows()));
    if (rows == 0) return;
    if (dialect_.triggers(table).see_moves) {
      fail(Code::invalid,
           "Rows of '{}' must be deleted and inserted again, as when two swap a unique value, and its triggers, rules "
           "or inheritance would take that for a change. Disable those, or make the unique constraint DEFERRABLE",
           table.shown());
    }
    lifted->rows += rows;
    dialect_.analyze(lifted->copy);
    if (dialect_.suspends_foreign_keys())
      dialect_.without_foreign_keys([&] { execute(database_.dialect().remove(name, condition)); });
  }

  void park(Table& table) {
    const auto unique = dialect_.unique_columns(table.name);
    for (const auto& column : table.merge->changeable(unique.value_or(Names()))) {
      const auto refers = [&](const ForeignKey& key) { return std::ranges::contains(key.referenced, column); };
      if (std::ranges::any_of(group_.keys_to(table), refers)) continue;
      dialect_.without_foreign_keys([&] { execute(table.merge->park(column)); });
    }
  }

  void lift_obstacles(Table& table, bool frees_unique_values) {
    const Merge& merge = *table.merge;
    auto columns = merge.insert_only();
    if (frees_unique_values) columns.append_range(merge.changeable(dialect_.unique_columns(table.name)));
    if (!columns.empty()) lift(table.name, merge.changes_in(columns));
    for (const auto& key : group_.keys_to(table)) {
      const auto& departures = group_.departures(key);
      if (!departures || !departures->any_pass || !group_.find(key.child)) continue;
      lift(table.name, formatted("({}) IN (SELECT {} FROM {} WHERE passes = 1)", dialect_.listed("t", key.referenced),
                                 join(Departures::columns("old", key), ", "), departures->table));
    }
  }

  void lift_children() {
    const auto is_unfollowed = [](const Lifted& lifted) { return lifted.followed < lifted.rows; };
    for (auto next = std::ranges::find_if(lifted_, is_unfollowed); next != lifted_.end();
         next = std::ranges::find_if(lifted_, is_unfollowed)) {
      Lifted& parent = *next;
      parent.followed = parent.rows;
      for (const auto& key : group_.keys_to(parent.table)) {
        const auto refers = formatted("({}) IN (SELECT {} FROM {} AS c)", dialect_.listed("t", key.columns),
                                      dialect_.listed("c", key.referenced), parent.copy);
        at_place(formatted("To move rows of '{}' aside, with those of '{}' that refer to them", parent.table.shown(),
                           key.child.shown()),
                 [&] { lift(key.child, refers); });
      }
    }
  }

  void merge_into_copies() {
    for (const Table* table : tables_) {
      const Lifted* lifted = find_lifted(table->name);
      if (!lifted) continue;
      execute(table->merge->remove(lifted->copy));
      execute(table->merge->update(lifted->copy));
    }
  }

  std::string put_back(const Lifted& lifted) const {
    return database_.dialect().insert(database_.quoted(lifted.table), lifted.stored,
                                      formatted("SELECT {} FROM {}", database_.quoted_list(lifted.stored), lifted.copy),
                                      TableRules::overridden);
  }

  // Does to `rows`, of the key's child, what the key would have done. The frames say which parent a row of the group
  // has, so it stays with a value that passes on. Any other row stays with its parent.
  void carry_out(const ForeignKey& key, const std::string& rows) {
    const auto& departures = group_.departures(key);
    if (!departures) return;
    const auto old_values = Departures::columns("old", key);
    const auto new_values = Departures::columns("new", key);
    const auto children = dialect_.listed("t", key.columns);
    for (const bool goes : {true, false}) {
      const Action action = goes ? key.on_delete : key.on_update;
      const bool may_stay = group_.find(key.child) || action == Action::refuse;
      const auto applies = formatted("s.goes = {}{}", goes ? 1 : 0, may_stay ? " AND s.passes = 0" : "");
      const auto refers = formatted("({}) IN (SELECT {} FROM {} AS s WHERE {})", children,
                                    dialect_.listed("s", old_values), departures->table, applies);
      const auto found = database_.select(formatted("SELECT {} FROM {} AS t WHERE {} LIMIT 1", children, rows, refers));
      if (found.empty()) continue;
      if (action == Action::refuse || action == Action::other) refuse_orphan(key, found[0]);
      Assignments assignments;
      for (std::size_t i = 0; i < key.columns.size(); ++i) {
        assignments.emplace_back(key.columns[i], action == Action::cascade ? "s." + new_values[i] : "NULL");
      }
      const auto child = database_.describe(key.child);
      for (const auto& column : child.value().columns) {
        if (column.updates_itself) assignments.emplace_back(column.name, dialect_.listed("t", {column.name}));
      }
      execute(goes && action == Action::cascade
                  ? database_.dialect().remove(rows, refers)
                  : database_.dialect().update(
                        rows, departures->table, assignments,
                        formatted("({}) = ({}) AND {}", children, dialect_.listed("s", old_values), applies),
                        TableRules::overridden));
    }
  }

  [[noreturn]] static void refuse_orphan(const ForeignKey& key, const Names& values) {
    fail(Code::invalid, "A foreign key would not hold: '{}' has a row with {} = '{}', which '{}' would not have",
         key.child.shown(), join(key.columns, ", "), join(values, "', '"), key.parent.shown());
  }

  void merge_at_once() {
    lift_children();
    std::erase_if(lifted_, [](const Lifted& lifted) { return lifted.rows == 0; });
    Names statements;
    for (const auto& lifted : lifted_)
      statements.push_back(database_.dialect().remove(database_.quoted(lifted.table), is_in(lifted)));
    dialect_.execute_together(statements);
    merge_into_copies();
    for (Table* table : tables_) {
      for (const auto& key : group_.keys_to(*table)) {
        if (const Lifted* child = find_lifted(key.child)) carry_out(key, child->copy);
      }
    }
    statements.clear();
    for (const Table* table : tables_) statements.push_back(table->merge->remove());
    for (const Table* table : tables_) statements.push_back(table->merge->update());
    for (const auto& lifted : lifted_) statements.push_back(put_back(lifted));
    for (const Table* table : tables_) {
      const Lifted* lifted = find_lifted(table->name);
      statements.push_back(table->merge->insert(lifted ? lifted->copy : ""));
    }
    std::erase(statements, "");
    dialect_.execute_together(statements);
  }

  // Its keys can then stay in force, which needs no right to read its parents.
  bool stands_alone(Table& table) {
    const auto may_change = [&](const ForeignKey& key) { return !table.merge->changeable(key.referenced).empty(); };
    return !group_.is_linked(table) && std::ranges::none_of(group_.keys_to(table), may_change);
  }

  void write(Table& table, const std::string& statement) {
    stands_alone(table) ? execute(statement) : dialect_.without_foreign_keys([&] { execute(statement); });
  }

  void merge_unchecked() {
    merge_into_copies();
    for (Table* table : tables_) write(*table, table->merge->update());
    // With keys in force if that can be, as they alone reach the tables that the account cannot see.
    for (const Table* table : tables_ | std::views::reverse) {
      const auto remove = [&] { execute(table->merge->remove()); };
      if (!group_.closes_cycle(*table)) {
        remove();
      } else if (attempt(database_, "tablecast_removal", remove)) {
        dialect_.without_foreign_keys(remove);
      }
    }
    for (Table* table : tables_) {
      if (const Lifted* lifted = find_lifted(table->name)) write(*table, put_back(*lifted));
      write(*table, table->merge->insert());
    }
    for (Table* table : tables_) {
      for (const auto& key : group_.keys_to(*table)) carry_out(key, database_.quoted(key.child));
    }
    for (Table* table : tables_) {
      if (stands_alone(*table)) continue;
      for (const auto& key : table->keys_from) check_parents(*table, key);
    }
  }

  void check_parents(const Table& table, const ForeignKey& key) {
    Names conditions{dialect_.listed("p", {key.referenced.front()}) + " IS NULL"};
    for (const auto& column : key.columns) conditions.push_back(dialect_.listed("t", {column}) + " IS NOT NULL");
    const auto children = dialect_.listed("t", key.columns);
    const auto orphans = database_.select(
        formatted("SELECT {0} FROM {1} LEFT JOIN {2} AS p ON ({0}) = ({3}) WHERE {4} LIMIT 1{5}", children,
                  table.merge->written_rows(), database_.quoted(key.parent), dialect_.listed("p", key.referenced),
                  join(conditions, " AND "), dialect_.lock_rows()));
    if (!orphans.empty()) refuse_orphan(key, orphans[0]);
  }

  TableGroup& group_;
  WriteDialect& dialect_;
  SqlSession& database_;
  const std::vector<Table*> tables_;
  std::deque<Lifted> lifted_;
};

}  // namespace

void rearrange(TableGroup& group, Clashes clashes) { Rearrangement(group).run(clashes); }

}  // namespace tablecast::db
