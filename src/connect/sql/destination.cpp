#include "connect/sql/destination.h"

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "connect/destination.h"
#include "connect/sql/destination_options.h"
#include "connect/sql/ledger.h"
#include "connect/sql/merge.h"
#include "connect/sql/table_plan.h"

namespace tablecast::connect::sql {
namespace {

struct Slot {
  Target target;
  const Scan& whole;
  std::size_t index;
  std::optional<DeliveryId> last_sync;
  std::optional<Changes> changes;  // If a sync can send only these.
  TablePlan plan;
  std::unique_ptr<Merge> merge;

  const Scan& frame() const { return changes ? changes->rows : whole; }
  bool empties_table() const {
    return target.mode == WriteMode::replace || (target.mode == WriteMode::sync && !changes) ||
           (merge && merge->truncates());
  }
  bool has_rows() const { return frame().rows > 0 && !plan.map.columns.empty(); }

  void send(std::optional<Changes> only) {
    changes = std::move(only);
    target.op_column = changes ? std::optional(changes->rows.schema.back().name) : std::nullopt;
  }
};

// Of a delivery, for one transaction. The last may have been an early one in another attempt, which had more frames.
enum class Part { whole, early, last };

// One attempt at one delivery. If it throws, closing the connection rolls back what is not committed.
class Writer {
 public:
  Writer(const Driver& driver, const Session& session, const Delivery& delivery)
      : session_(session), delivery_(delivery), database_(driver.open(session)) {
    if (const auto table = Ledger::table_of(session.connection)) {
      ledger_.emplace(*database_, *table);
      ledger_->create_if_missing();
      ledger_->refuse_if_ahead(delivery.mark);
    }
  }

  // Before any transaction, as comparing may take a while.
  void choose_how_to_sync(Slot& slot) {
    if (slot.target.mode != WriteMode::sync || !ledger_) return;
    slot.last_sync = ledger_->last_sync(slot.target.table);
    if (!slot.last_sync || !database_->describe(slot.target.table)) return;
    if (auto changes = delivery_.changes(slot.index); changes && changes->since == slot.last_sync)
      slot.send(std::move(changes));
  }

  void write_together(std::span<Slot> slots, Part part) {
    const bool ddl_commits = !database_->dialect().transactional_ddl;
    if (ddl_commits) prepare_tables(slots);
    database_->execute(std::string(database_->dialect().begin_writing));
    if (ledger_ && part != Part::whole && !ledger_->claim_slot(delivery_, slots.front().target.table)) {
      database_->execute("ROLLBACK");
      session_.log(formatted("An earlier attempt wrote '{}'", slots.front().target.table.shown()));
      if (part == Part::last) write_together({}, Part::whole);
      return;
    }
    if (ledger_ && part != Part::early) ledger_->record(delivery_);
    if (!ddl_commits) prepare_tables(slots);

    if (const auto obstacle = write_rows(slots)) {
      session_.log(formatted("{}, so all is loaded in full", *obstacle));
      database_->execute("ROLLBACK");
      for (auto& slot : slots) slot.send(std::nullopt);
      return write_together(slots, part);
    }
    commit();
    for (const auto& slot : slots) {
      session_.log(formatted("Wrote {} to '{}'", counted(slot.frame().rows, slot.changes ? "changed row" : "row"),
                             slot.target.table.shown()));
    }
  }

 private:
  static void for_each(auto&& slots, const std::function<void(Slot&)>& work) {
    for (Slot& slot : slots) {
      at_place(formatted("Table '{}'{}", slot.target.table.shown(), slot.changes ? ", among the changed rows" : ""),
               [&] { work(slot); });
    }
  }

  void prepare_tables(std::span<Slot> slots) {
    for_each(slots, [&](Slot& slot) { slot.plan = plan_table(*database_, slot.target, slot.frame(), session_.stop); });
    const auto has_changes = [](const Slot& slot) { return !slot.plan.changes.empty(); };
    // DDL that cannot be rolled back waits until every value is known to fit.
    if (!database_->dialect().transactional_ddl && std::ranges::any_of(slots, has_changes)) {
      for_each(slots, [&](const Slot& slot) { TargetRows(slot.frame(), slot.plan.map, session_.stop).drain(); });
    }
    for_each(slots, [&](const Slot& slot) {
      for (const auto& statement : slot.plan.changes) {
        session_.log(statement);
        database_->execute(statement);
      }
    });
  }

  // Never TRUNCATE: MySQL commits it, and in PostgreSQL a reader's earlier snapshot would see no rows.
  void empty_table(const TableName& table, std::span<const Slot> also_replaced) {
    for (const auto& child : database_->cascades_from(table)) {
      const auto is_child = [&](const Slot& slot) {
        const auto& name = slot.target.table;
        return slot.empties_table() && name.name == child.name && database_->schema_of(name) == child.schema;
      };
      if (std::ranges::any_of(also_replaced, is_child)) continue;
      fail(Code::invalid,
           "Emptying it would change '{}' through a foreign key. Replace both tables together, or use merge",
           child.shown());
    }
    const auto name = database_->quoted(table);
    // Otherwise two replacements at once would each miss the other's rows, and both sets would stay.
    if (database_->dialect().syntax == Dialect::Syntax::postgres) {
      database_->execute(formatted("LOCK TABLE {} IN SHARE ROW EXCLUSIVE MODE", name));
    }
    database_->execute("DELETE FROM " + name);
  }

  // Says why, if the changes of a sync would not do.
  std::optional<std::string> write_rows(std::span<Slot> slots) {
    for_each(slots, [&](Slot& slot) { stage(slot); });
    try {
      apply_in_an_order_that_fits(slots);
    } catch (const Error& error) {
      const auto sends_changes = [](const Slot& slot) { return slot.changes.has_value(); };
      if (error.code() != Code::invalid || std::ranges::none_of(slots, sends_changes)) throw;
      // As when two rows swap a unique value.
      return formatted("The changes alone were refused ({})", error.what());
    }
    bool has_drifted = false;
    for_each(slots, [&](Slot& slot) {
      const auto growth = slot.merge ? slot.merge->finish() : 0;
      has_drifted |= slot.changes && growth != slot.whole.rows - slot.changes->rows_before;
    });
    return has_drifted ? std::optional("A table did not hold what was last synced") : std::nullopt;
  }

  void stage(Slot& slot) {
    const auto& table = slot.target.table;
    if (slot.target.mode == WriteMode::sync && ledger_) ledger_->record_sync(table, slot.last_sync, delivery_.mark);
    slot.merge.reset();
    if (!slot.has_rows() || (slot.target.mode != WriteMode::merge && !slot.changes)) return;
    TargetRows rows(slot.frame(), slot.plan.map, session_.stop);
    slot.merge = std::make_unique<Merge>(*database_, table, slot.plan.map, rows, slot.index);
  }

  // Removing first frees unique values for new rows. Removing last lets children leave a parent that is going.
  void apply_in_an_order_that_fits(std::span<Slot> slots) {
    const auto removes = [](const Slot& slot) { return slot.merge && slot.merge->has_removals(); };
    if (std::ranges::none_of(slots, removes)) return apply(slots, true);
    database_->execute("SAVEPOINT tablecast_staged");
    try {
      apply(slots, true);
    } catch (const Error& error) {
      if (error.code() != Code::invalid) throw;
      database_->execute("ROLLBACK TO SAVEPOINT tablecast_staged");
      apply(slots, false);
    }
  }

  // Tables are listed parents first, so foreign keys hold if rows come in that order and go in the reverse.
  void apply(std::span<Slot> slots, bool removes_first) {
    const auto remove = [&] {
      for_each(slots | std::views::reverse, [](const Slot& slot) {
        if (slot.merge) slot.merge->remove();
      });
    };
    for_each(slots | std::views::reverse, [&](const Slot& slot) {
      if (slot.empties_table() && slot.plan.exists) empty_table(slot.target.table, slots);
    });
    if (removes_first) remove();
    for_each(slots, [&](const Slot& slot) {
      if (slot.merge) return slot.merge->write();
      if (!slot.has_rows()) return;
      TargetRows rows(slot.frame(), slot.plan.map, session_.stop);
      database_->load(slot.target.table, slot.plan.map.columns, [&] { return rows.next(); });
    });
    if (!removes_first) remove();
  }

  // The intent waits until here, so that a failure while loading leaves nothing to settle.
  void commit() {
    throw_if_stopped(session_.stop);
    if (ledger_ && !std::exchange(intent_recorded_, true)) delivery_.record_intent("");
    database_->execute("COMMIT");
  }

  const Session& session_;
  const Delivery& delivery_;
  std::unique_ptr<SqlSession> database_;
  std::optional<Ledger> ledger_;
  bool intent_recorded_ = false;
};

class SqlDestination final : public Destination {
 public:
  SqlDestination(Driver driver, const JsonObject& options)
      : driver_(std::move(driver)), options_(DestinationOptions::parse(options)) {}

  std::size_t slots() const override { return options_.targets.size(); }
  bool accumulates() const override { return options_.accumulates(); }
  std::vector<std::string> sync_keys(std::size_t slot) const override { return options_.sync_keys(slot); }

  void deliver(const Session& session, const Delivery& delivery) const override {
    std::vector<Slot> present;
    for (std::size_t i = 0; i < slots(); ++i) {
      if (const auto& frame = delivery.slots[i]) present.push_back({options_.targets[i], *frame, i});
    }
    Writer writer(driver_, session, delivery);
    for (auto& slot : present) writer.choose_how_to_sync(slot);
    if (options_.transactional || slots() == 1) return writer.write_together(present, Part::whole);
    for (auto& slot : present) writer.write_together({&slot, 1}, &slot == &present.back() ? Part::last : Part::early);
  }

  bool settle(const Session& session, const DeliveryMark& mark, const std::string& /*notes*/) const override {
    const auto database = driver_.open(session);
    Ledger ledger(*database, Ledger::table_of(session.connection).value());
    ledger.create_if_missing();
    return ledger.settle(mark);
  }

 private:
  Driver driver_;
  DestinationOptions options_;
};

std::string describe_ledger(SqlSession& database, const Connection& connection) {
  const auto table = Ledger::table_of(connection);
  if (!table) return "Batches are delivered at least once";
  if (database.describe(*table)) return formatted("The ledger '{}' exists", table->shown());
  return formatted("The first delivery will create the ledger '{}'", table->shown());
}

}  // namespace

Connector as_destination(Connector connector, const Driver& driver) {
  connector.family = "sql:SQLDest";
  std::ranges::move(Ledger::fields(), std::back_inserter(connector.fields));
  connector.validate = [validate = connector.validate](const Connection& connection) {
    if (validate) validate(connection);
    Ledger::table_of(connection);
  };
  connector.check = [driver](const Session& session) {
    const auto database = driver.open(session);
    return formatted("{}. {}", database->summary(), describe_ledger(*database, session.connection));
  };
  connector.make_destination = [driver](const JsonObject& options) {
    return std::make_unique<SqlDestination>(driver, options);
  };
  return connector;
}

}  // namespace tablecast::connect::sql
