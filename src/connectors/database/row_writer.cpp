#include "connectors/database/row_writer.h"

#include <algorithm>
#include <deque>
#include <ranges>

#include "base/text.h"

namespace tablecast::connect::sql {
namespace {

class RowWriter {
 public:
  RowWriter(TableGroup& group, std::span<Slot> slots, Ledger* ledger, const std::stop_token& stop)
      : group_(group),
        dialect_(group.dialect()),
        database_(dialect_.database()),
        slots_(slots),
        mode_(slots.front().target.mode),
        ledger_(ledger),
        stop_(stop),
        ways_(slots.size()) {
    for (const auto position : group.order()) {
      if (position < slots.size()) order_.push_back(position);
    }
  }

  bool write() {
    for_each(order_, [&](std::size_t i) { choose_way(i); });
    stage_linked_tables();
    bool adds_up = true;
    for_each(order_, [&](std::size_t i) {
      if (!ways_[i].is_staged) return;
      const Slot& slot = slots_[i];
      const Merge& merge = stage(i);
      adds_up &= !slot.changes || merge.growth() == slot.whole.rows - slot.changes->rows_before;
    });
    if (!adds_up) return false;

    for_each(order_ | std::views::reverse, [&](std::size_t i) {
      if (!ways_[i].is_staged && slots_[i].is_whole() && slots_[i].plan.exists) empty(slots_[i]);
    });
    for_each(order_, [&](std::size_t i) {
      if (!ways_[i].is_staged && slots_[i].has_rows()) load(slots_[i]);
    });
    merge();
    return true;
  }

 private:
  struct Way {
    bool is_staged = false;
    bool has_triggers = false;
  };

  void for_each(auto&& positions, const std::function<void(std::size_t)>& work) {
    for (const std::size_t i : positions) at_place(slots_[i].place(), [&] { work(i); });
  }

  // A bulk load is for rows that need no comparing, into a table that is empty or that nothing else hangs on.
  void choose_way(std::size_t i) {
    const Slot& slot = slots_[i];
    auto& table = group_[i];
    auto& way = ways_[i];
    if (mode_ == WriteMode::append) return;
    if (slot.plan.exists && slot.has_rows()) way.has_triggers = dialect_.triggers(table.name).rewrite_rows;
    if (!slot.is_whole()) {
      way.is_staged = slot.has_rows();
      return;
    }
    if (!slot.plan.exists) return;
    dialect_.lock_table(slot.target.table);
    const auto is_left_alone = [&](const ForeignKey& key) {
      return std::ranges::none_of(order_, [&](std::size_t other) { return group_[other].name == key.child; });
    };
    // A row that comes again under another primary key would leave its children behind.
    const bool renumbers =
        dialect_.hides_foreign_keys() && !slot.plan.has_primary_key && !slot.plan.unique_keys.empty();
    way.is_staged = way.has_triggers || renumbers ||
                    std::ranges::any_of(slot.plan.map.columns, &SqlColumn::generated) ||
                    // Where keys are checked at the end of a statement, one load satisfies a key to its own table.
                    group_.closes_cycle(table, dialect_.suspends_foreign_keys()) ||
                    (mode_ == WriteMode::sync ? group_.has_rows(database_.quoted(slot.target.table))
                                              : std::ranges::any_of(group_.keys_to(table), is_left_alone));
  }

  void stage_linked_tables() {
    const auto is_linked = [&](std::size_t i) { return group_.is_linked(group_[i]); };
    if (std::ranges::none_of(order_, [&](std::size_t i) { return ways_[i].is_staged && is_linked(i); })) return;
    for (const auto i : order_) ways_[i].is_staged |= slots_[i].is_whole() && is_linked(i);
  }

  // A replace names no keys. Rows are then matched by the key that other tables refer to, or else by any.
  void choose_keys(std::size_t i) {
    auto& plan = slots_[i].plan;
    const auto& foreign = group_.keys_to(group_[i]);
    const auto is_null_free = [&](const std::vector<std::size_t>& key) {
      return std::ranges::none_of(key, [&](std::size_t column) { return plan.map.columns[column].nullable; });
    };
    const auto is_referenced = [&](const std::vector<std::size_t>& key) {
      const auto name_of = [&](std::size_t column) { return plan.map.columns[column].name; };
      const auto names = key | std::views::transform(name_of) | std::ranges::to<Names>();
      return std::ranges::any_of(foreign,
                                 [&](const auto& each) { return std::ranges::is_permutation(each.referenced, names); });
    };
    for (const auto& key : plan.unique_keys) {
      if (!is_null_free(key)) continue;
      if (plan.map.keys.empty() || (is_referenced(key) && !is_referenced(plan.map.keys))) plan.map.keys = key;
    }
  }

  const Merge& stage(std::size_t i) {
    if (mode_ == WriteMode::replace) choose_keys(i);
    const Slot& slot = slots_[i];
    TargetRows rows(slot.frame(), slot.plan.map, stop_);
    const auto holds = slot.is_whole() ? Merge::Holds::contents : Merge::Holds::changes;
    group_[i].merge = &merges_.emplace_back(dialect_, slot.target.table, slot.plan.map, rows, holds);
    if (!slot.is_whole() && merges_.back().is_whole()) dialect_.lock_table(slot.target.table);
    return merges_.back();
  }

  void empty(const Slot& slot) {
    ColumnMap key;
    Names names;
    for (const auto column : slot.plan.has_primary_key ? slot.plan.unique_keys.front() : std::vector<std::size_t>()) {
      key.columns.push_back(slot.plan.map.columns[column]);
      key.sources.push_back(slot.plan.map.sources[column]);
      names.push_back(key.columns.back().name);
    }
    TargetRows rows(slot.frame(), key, stop_);
    dialect_.empty_table(slot.target.table, names, [&] { return rows.next(); });
  }

  void load(const Slot& slot) {
    TargetRows rows(slot.frame(), slot.plan.map, stop_);
    database_.load(slot.target.table, slot.plan.map.columns, [&] { return rows.next(); });
  }

  // Why the merge of slot `i` may not delete or change rows of `child`, which is not in the transaction.
  std::optional<Error> objection(std::size_t i, const TableName& child) {
    const auto change = formatted("Deleting its rows would change '{}' through a foreign key", child.shown());
    if (const auto writer = ledger_ ? ledger_->writer_of(child) : std::nullopt) {
      return Error(Code::conflict,
                   formatted("{}, and that table is delivered apart, by {}. Deliver both in one subscriber, with "
                             "transactional=True. If it is no longer delivered, run: {}",
                             change, *writer, ledger_->statement_to_forget(child)));
    }
    if (mode_ == WriteMode::sync || !group_[i].merge->is_whole()) return std::nullopt;
    return Error(Code::invalid,
                 formatted("{}. Deliver both tables together, or delete those rows there first", change));
  }

  void merge() {
    if (merges_.empty()) return;
    // The changes for a merge may leave out what the source's own foreign keys did.
    if (mode_ != WriteMode::merge) group_.keep_own_rows();
    for_each(order_, [&](std::size_t i) {
      if (ways_[i].is_staged) group_.keep_other_rows(group_[i], [&](const auto& child) { return objection(i, child); });
    });
    group_.merge();
    for_each(order_, [&](std::size_t i) {
      if (ways_[i].is_staged) group_[i].merge->verify(ways_[i].has_triggers);
    });
  }

  TableGroup& group_;
  WriteDialect& dialect_;
  SqlSession& database_;
  std::span<Slot> slots_;
  WriteMode mode_;
  Ledger* ledger_;
  const std::stop_token& stop_;
  std::vector<std::size_t> order_;
  std::vector<Way> ways_;
  std::deque<Merge> merges_;
};

}  // namespace

std::string Slot::place() const {
  return formatted("Table '{}'{}", target.table.shown(), changes ? ", among the changed rows" : "");
}

void Slot::send(std::optional<Changes> only) {
  changes = std::move(only);
  target.op_column = changes ? std::optional(changes->rows.schema.back().name) : std::nullopt;
}

bool write_rows(TableGroup group, std::span<Slot> slots, Ledger* ledger, const std::stop_token& stop) {
  return slots.empty() || RowWriter(group, slots, ledger, stop).write();
}

}  // namespace tablecast::connect::sql
