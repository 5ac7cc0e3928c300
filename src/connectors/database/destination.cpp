#include "connect/destination.h"

#include <algorithm>
#include <deque>
#include <optional>
#include <ranges>
#include <span>
#include <string>

#include "base/text.h"
#include "connectors/database/sql_connector.h"
#include "db/destination_options.h"
#include "db/ledger.h"
#include "db/staging_table.h"
#include "db/table_group.h"
#include "db/table_plan.h"

namespace tablecast::connect::database {
namespace {

// One of a subscriber's frames, and the table that it goes to.
struct Slot {
  db::Target target;
  const Scan& whole;
  std::size_t index;
  std::optional<DeliveryId> last_sync;
  std::optional<Changes> changes;  // If a sync can send only these.
  db::TablePlan plan;

  const Scan& frame() const { return changes ? changes->rows : whole; }
  bool has_rows() const { return frame().rows > 0 && !plan.map.columns.empty(); }
  // Whether the frame is all that the table is to hold.
  bool is_whole() const {
    return target.mode == db::WriteMode::replace || (target.mode == db::WriteMode::sync && !changes);
  }
  // For errors.
  std::string place() const;
  void send(std::optional<Changes> only);
};

// Writes the frames of one transaction into their tables: in bulk where that is right, and otherwise by merges.
class RowWriter {
 public:
  RowWriter(db::TableGroup& group, std::span<Slot> slots, db::Ledger* ledger, const std::stop_token& stop)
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
      const db::Merge& merge = stage(i);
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
    if (mode_ == db::WriteMode::append) return;
    if (slot.plan.exists && slot.has_rows()) way.has_triggers = dialect_.triggers(table.name).rewrite_rows;
    if (!slot.is_whole()) {
      way.is_staged = slot.has_rows();
      return;
    }
    if (!slot.plan.exists) return;
    dialect_.lock_table(slot.target.table);
    const auto is_left_alone = [&](const db::ForeignKey& key) {
      return std::ranges::none_of(order_, [&](std::size_t other) { return group_[other].name == key.child; });
    };
    // A row that comes again under another primary key would leave its children behind.
    const bool renumbers =
        dialect_.hides_foreign_keys() && !slot.plan.has_primary_key && !slot.plan.unique_keys.empty();
    way.is_staged = way.has_triggers || renumbers ||
                    std::ranges::any_of(slot.plan.map.columns, &db::SqlColumn::generated) ||
                    // Where keys are checked at the end of a statement, one load satisfies a key to its own table.
                    group_.closes_cycle(table, dialect_.suspends_foreign_keys()) ||
                    (mode_ == db::WriteMode::sync ? group_.has_rows(database_.quoted(slot.target.table))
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
      const auto names = key | std::views::transform(name_of) | std::ranges::to<db::Names>();
      return std::ranges::any_of(foreign,
                                 [&](const auto& each) { return std::ranges::is_permutation(each.referenced, names); });
    };
    for (const auto& key : plan.unique_keys) {
      if (!is_null_free(key)) continue;
      if (plan.map.keys.empty() || (is_referenced(key) && !is_referenced(plan.map.keys))) plan.map.keys = key;
    }
  }

  const db::Merge& stage(std::size_t i) {
    if (mode_ == db::WriteMode::replace) choose_keys(i);
    const Slot& slot = slots_[i];
    db::TargetRows rows(slot.frame(), slot.plan.map, stop_);
    const auto holds = slot.is_whole() ? db::Merge::Holds::contents : db::Merge::Holds::changes;
    group_[i].merge = &merges_.emplace_back(dialect_, slot.target.table, slot.plan.map, rows, holds);
    if (!slot.is_whole() && merges_.back().is_whole()) dialect_.lock_table(slot.target.table);
    return merges_.back();
  }

  void empty(const Slot& slot) {
    db::ColumnMap key;
    db::Names names;
    for (const auto column : slot.plan.has_primary_key ? slot.plan.unique_keys.front() : std::vector<std::size_t>()) {
      key.columns.push_back(slot.plan.map.columns[column]);
      key.sources.push_back(slot.plan.map.sources[column]);
      names.push_back(key.columns.back().name);
    }
    db::TargetRows rows(slot.frame(), key, stop_);
    dialect_.empty_table(slot.target.table, names, [&] { return rows.next(); });
  }

  void load(const Slot& slot) {
    db::TargetRows rows(slot.frame(), slot.plan.map, stop_);
    database_.load(slot.target.table, slot.plan.map.columns, [&] { return rows.next(); });
  }

  // Why the merge of slot `i` may not delete or change rows of `child`, which is not in the transaction.
  std::optional<Error> objection(std::size_t i, const db::TableName& child) {
    const auto change = formatted("Deleting its rows would change '{}' through a foreign key", child.shown());
    if (const auto writer = ledger_ ? ledger_->writer_of(child) : std::nullopt) {
      return Error(Code::conflict,
                   formatted("{}, and that table is delivered apart, by {}. Deliver both in one subscriber, with "
                             "transactional=True. If it is no longer delivered, run: {}",
                             change, *writer, ledger_->statement_to_forget(child)));
    }
    if (mode_ == db::WriteMode::sync || !group_[i].merge->is_whole()) return std::nullopt;
    return Error(Code::invalid,
                 formatted("{}. Deliver both tables together, or delete those rows there first", change));
  }

  void merge() {
    if (merges_.empty()) return;
    // The changes for a merge may leave out what the source's own foreign keys did.
    if (mode_ != db::WriteMode::merge) group_.keep_own_rows();
    for_each(order_, [&](std::size_t i) {
      if (ways_[i].is_staged) group_.keep_other_rows(group_[i], [&](const auto& child) { return objection(i, child); });
    });
    group_.merge();
    for_each(order_, [&](std::size_t i) {
      if (ways_[i].is_staged) group_[i].merge->verify(ways_[i].has_triggers);
    });
  }

  db::TableGroup& group_;
  db::WriteDialect& dialect_;
  db::SqlSession& database_;
  std::span<Slot> slots_;
  db::WriteMode mode_;
  db::Ledger* ledger_;
  const std::stop_token& stop_;
  std::vector<std::size_t> order_;
  std::vector<Way> ways_;
  std::deque<db::Merge> merges_;
};

std::string Slot::place() const {
  return formatted("Table '{}'{}", target.table.shown(), changes ? ", among the changed rows" : "");
}

void Slot::send(std::optional<Changes> only) {
  changes = std::move(only);
  target.op_column = changes ? std::optional(changes->rows.schema.back().name) : std::nullopt;
}

// `group` has the tables of `slots`, in their order, and then those that the subscriber leaves as they are this time.
// Throws `conflict` if a cascade would reach a table that is delivered apart, whose rows may be about to move or go.
// The group serves one call. Returns false, having written nothing, if the changes of a sync do not add up with what
// its table holds.
bool write_rows(db::TableGroup group, std::span<Slot> slots, db::Ledger* ledger, const std::stop_token& stop) {
  return slots.empty() || RowWriter(group, slots, ledger, stop).write();
}

// Of a delivery, for one transaction. The last may have been an early one in another attempt, which had more frames.
enum class Part { whole, early, last };

// One attempt at one delivery. If it throws, closing the connection rolls back what is not committed.
class Writer {
 public:
  Writer(db::WriteDialect& dialect, const Session& session, const Delivery& delivery,
         const db::DestinationOptions& options)
      : session_(session), delivery_(delivery), dialect_(dialect), database_(dialect.database()) {
    if (const auto table = db::Ledger::table_of(session.connection)) {
      ledger_.emplace(dialect, dialect.place_for(*table));
      ledger_->create_if_missing();
      ledger_->refuse_if_ahead(delivery.mark);
      notes_ = ledger_->notes();
      ledger_->refuse_if_half_written(delivery, options);
    }
  }

  // Before any transaction, as comparing may take a while.
  void choose_how_to_sync(Slot& slot) {
    if (slot.target.mode != db::WriteMode::sync || !ledger_) return;
    slot.last_sync = ledger_->last_sync(slot.target.table);
    if (!slot.last_sync || !database_.describe(slot.target.table)) return;
    if (auto changes = delivery_.changes(slot.index); changes && changes->since == slot.last_sync)
      slot.send(std::move(changes));
  }

  // A parent whose children must go first waits until the other slots are written.
  void write_apart(std::span<Slot> slots) {
    std::vector<Slot*> waiting;
    for (auto& slot : slots) {
      try {
        write_together({&slot, 1}, {}, &slot == &slots.back() && waiting.empty() ? Part::last : Part::early);
      } catch (const Error& error) {
        if (error.code() != Code::conflict) throw;
        database_.execute("ROLLBACK");
        waiting.insert(waiting.begin(), &slot);
      }
    }
    for (Slot* slot : waiting) write_together({slot, 1}, {}, slot == waiting.back() ? Part::last : Part::early);
  }

  // `idle` are the transaction's other tables, for which the function gave no frame.
  void write_together(std::span<Slot> slots, const std::vector<db::TableName>& idle, Part part) {
    db::TableGroup group = group_of(slots, idle);
    const bool ddl_commits = !database_.dialect().transactional_ddl;
    if (ddl_commits) prepare_tables(slots);
    database_.execute(std::string(database_.dialect().begin_writing));
    if (ledger_ && part != Part::whole && !ledger_->claim_slot(delivery_, slots.front().target.table)) {
      database_.execute("ROLLBACK");
      session_.log(formatted("An earlier attempt wrote '{}'", slots.front().target.table.shown()));
      if (part == Part::last) write_together({}, {}, Part::whole);
      return;
    }
    if (ledger_ && part != Part::early) ledger_->record(delivery_);
    if (!ddl_commits) prepare_tables(slots);

    if (const auto obstacle = write(std::move(group), slots)) {
      session_.log(formatted("{}, so all is loaded in full", *obstacle));
      database_.execute("ROLLBACK");
      for (auto& slot : slots) slot.send(std::nullopt);
      return write_together(slots, idle, part);
    }
    commit();
    for (const auto& slot : slots) {
      session_.log(formatted("Wrote {} to '{}'", counted(slot.frame().rows, slot.changes ? "changed row" : "row"),
                             slot.target.table.shown()));
    }
  }

 private:
  static void for_each(std::span<Slot> slots, const std::function<void(Slot&)>& work) {
    for (Slot& slot : slots) at_place(slot.place(), [&] { work(slot); });
  }

  db::TableGroup group_of(std::span<const Slot> slots, const std::vector<db::TableName>& idle) {
    const bool appends = slots.empty() || slots.front().target.mode == db::WriteMode::append;
    std::vector<db::TableName> tables;
    for (const auto& slot : slots) tables.push_back(slot.target.table);
    if (!appends) tables.append_range(idle);
    db::TableGroup group(dialect_, tables, !appends || tables.size() > 1);
    for (std::size_t i = 0; ledger_ && !appends && i < tables.size(); ++i) {
      if (std::ranges::any_of(group[i].keys_from, &db::ForeignKey::acts))
        ledger_->record_writer(group[i].name, delivery_);
    }
    return group;
  }

  void prepare_tables(std::span<Slot> slots) {
    for_each(slots, [&](Slot& slot) { slot.plan = plan_table(dialect_, slot.target, slot.frame(), session_.stop); });
    const auto has_changes = [](const Slot& slot) { return !slot.plan.changes.empty(); };
    // DDL that cannot be rolled back waits until every value is known to fit.
    if (!database_.dialect().transactional_ddl && std::ranges::any_of(slots, has_changes)) {
      for_each(slots, [&](const Slot& slot) { db::TargetRows(slot.frame(), slot.plan.map, session_.stop).drain(); });
    }
    for_each(slots, [&](const Slot& slot) {
      for (const auto& statement : slot.plan.changes) {
        session_.log(statement);
        database_.execute(statement);
      }
    });
  }

  // Says why, if the changes of a sync would not do.
  std::optional<std::string> write(db::TableGroup group, std::span<Slot> slots) {
    for_each(slots, [&](const Slot& slot) {
      if (slot.target.mode != db::WriteMode::sync || !ledger_) return;
      ledger_->record_sync(slot.target.table, slot.last_sync, delivery_.mark);
    });
    try {
      if (write_rows(std::move(group), slots, ledger_ ? &*ledger_ : nullptr, session_.stop)) return std::nullopt;
      return "A table did not hold what was last synced";
    } catch (const Error& error) {
      const auto sends_changes = [](const Slot& slot) { return slot.changes.has_value(); };
      if (error.code() != Code::invalid || std::ranges::none_of(slots, sends_changes)) throw;
      // As when a row that someone else added holds a unique value.
      return formatted("The changes alone were refused ({})", error.what());
    }
  }

  // The intent waits until here, so that a failure while loading leaves nothing to settle.
  void commit() {
    throw_if_stopped(session_.stop);
    if (ledger_ && !std::exchange(intent_recorded_, true)) delivery_.record_intent(notes_);
    database_.execute("COMMIT");
  }

  const Session& session_;
  const Delivery& delivery_;
  db::WriteDialect& dialect_;
  db::SqlSession& database_;
  std::optional<db::Ledger> ledger_;
  std::string notes_;
  bool intent_recorded_ = false;
};

class SqlDestination final : public Destination {
 public:
  SqlDestination(db::Driver driver, db::MakeWriteDialect make_dialect, const JsonObject& options)
      : driver_(std::move(driver)),
        make_dialect_(std::move(make_dialect)),
        options_(db::DestinationOptions::parse(options)) {}

  std::size_t slots() const override { return options_.targets.size(); }
  bool accumulates() const override { return options_.accumulates(); }
  std::vector<std::string> sync_keys(std::size_t slot) const override { return options_.sync_keys(slot); }

  void deliver(const Session& session, const Delivery& delivery) const override {
    std::vector<Slot> present;
    std::vector<db::TableName> idle;
    for (std::size_t i = 0; i < slots(); ++i) {
      const auto& frame = delivery.slots[i];
      frame ? present.push_back({options_.targets[i], *frame, i}) : idle.push_back(options_.targets[i].table);
    }
    const auto database = driver_.open(session);
    const auto dialect = make_dialect_(*database);
    Writer writer(*dialect, session, delivery, options_);
    for (auto& slot : present) writer.choose_how_to_sync(slot);
    try {
      options_.transactional || slots() == 1 ? writer.write_together(present, idle, Part::whole)
                                             : writer.write_apart(present);
    } catch (const Error& error) {
      // The other subscriber may have caught up by the next attempt.
      throw Error(error.code() == Code::conflict ? Code::unavailable : error.code(), error.what());
    }
  }

  bool settle(const Session& session, const DeliveryMark& mark, const std::string& notes) const override {
    const auto database = driver_.open(session);
    const auto dialect = make_dialect_(*database);
    return db::Ledger::of_intent(*dialect, session.connection, notes).settle(mark);
  }

 private:
  db::Driver driver_;
  db::MakeWriteDialect make_dialect_;
  db::DestinationOptions options_;
};

// Only some deliveries need them, so their lack is no error.
std::string rehearse_staging(db::WriteDialect& dialect) {
  auto& database = dialect.database();
  database.execute(std::string(database.dialect().begin_writing));
  const auto refusal = attempt(database, "tablecast_rehearsal",
                               [&] { const db::StagingTable trial(database, {.name = dialect.new_name()}); });
  database.execute("ROLLBACK");
  return refusal ? formatted(". Merge and sync would fail, as they need temporary tables: {}", refusal->what()) : "";
}

}  // namespace

Connector as_destination(Connector connector, const db::Driver& driver, const db::MakeWriteDialect& make_dialect) {
  connector.family = "sql:SQLDest";
  std::ranges::move(db::Ledger::fields(), std::back_inserter(connector.fields));
  connector.validate = [validate = connector.validate](const Connection& connection) {
    if (validate) validate(connection);
    db::Ledger::table_of(connection);
  };
  connector.check = [driver, make_dialect](const Session& session) {
    const auto database = driver.open(session);
    const auto dialect = make_dialect(*database);
    const auto table = db::Ledger::table_of(session.connection);
    const auto ledger =
        table ? db::Ledger(*dialect, dialect->place_for(*table)).rehearse() : "Batches are delivered at least once";
    return formatted("{}. {}{}", database->summary(), ledger, rehearse_staging(*dialect));
  };
  connector.make_destination = [driver, make_dialect](const JsonObject& options) {
    return std::make_unique<SqlDestination>(driver, make_dialect, options);
  };
  return connector;
}

}  // namespace tablecast::connect::database
