#include "connectors/database/destination.h"

#include <algorithm>

#include "base/text.h"
#include "connect/destination.h"
#include "connectors/database/row_writer.h"
#include "db/destination_options.h"
#include "db/ledger.h"
#include "db/staging_table.h"

namespace tablecast::connect::sql {
namespace {

// Of a delivery, for one transaction. The last may have been an early one in another attempt, which had more frames.
enum class Part { whole, early, last };

// One attempt at one delivery. If it throws, closing the connection rolls back what is not committed.
class Writer {
 public:
  Writer(WriteDialect& dialect, const Session& session, const Delivery& delivery, const DestinationOptions& options)
      : session_(session), delivery_(delivery), dialect_(dialect), database_(dialect.database()) {
    if (const auto table = Ledger::table_of(session.connection)) {
      ledger_.emplace(dialect, dialect.place_for(*table));
      ledger_->create_if_missing();
      ledger_->refuse_if_ahead(delivery.mark);
      notes_ = ledger_->notes();
      ledger_->refuse_if_half_written(delivery, options);
    }
  }

  // Before any transaction, as comparing may take a while.
  void choose_how_to_sync(Slot& slot) {
    if (slot.target.mode != WriteMode::sync || !ledger_) return;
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
  void write_together(std::span<Slot> slots, const std::vector<TableName>& idle, Part part) {
    TableGroup group = group_of(slots, idle);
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

  TableGroup group_of(std::span<const Slot> slots, const std::vector<TableName>& idle) {
    const bool appends = slots.empty() || slots.front().target.mode == WriteMode::append;
    std::vector<TableName> tables;
    for (const auto& slot : slots) tables.push_back(slot.target.table);
    if (!appends) tables.append_range(idle);
    TableGroup group(dialect_, tables, !appends || tables.size() > 1);
    for (std::size_t i = 0; ledger_ && !appends && i < tables.size(); ++i) {
      if (std::ranges::any_of(group[i].keys_from, &ForeignKey::acts)) ledger_->record_writer(group[i].name, delivery_);
    }
    return group;
  }

  void prepare_tables(std::span<Slot> slots) {
    for_each(slots, [&](Slot& slot) { slot.plan = plan_table(dialect_, slot.target, slot.frame(), session_.stop); });
    const auto has_changes = [](const Slot& slot) { return !slot.plan.changes.empty(); };
    // DDL that cannot be rolled back waits until every value is known to fit.
    if (!database_.dialect().transactional_ddl && std::ranges::any_of(slots, has_changes)) {
      for_each(slots, [&](const Slot& slot) { TargetRows(slot.frame(), slot.plan.map, session_.stop).drain(); });
    }
    for_each(slots, [&](const Slot& slot) {
      for (const auto& statement : slot.plan.changes) {
        session_.log(statement);
        database_.execute(statement);
      }
    });
  }

  // Says why, if the changes of a sync would not do.
  std::optional<std::string> write(TableGroup group, std::span<Slot> slots) {
    for_each(slots, [&](const Slot& slot) {
      if (slot.target.mode != WriteMode::sync || !ledger_) return;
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
  WriteDialect& dialect_;
  SqlSession& database_;
  std::optional<Ledger> ledger_;
  std::string notes_;
  bool intent_recorded_ = false;
};

class SqlDestination final : public Destination {
 public:
  SqlDestination(Driver driver, MakeWriteDialect make_dialect, const JsonObject& options)
      : driver_(std::move(driver)),
        make_dialect_(std::move(make_dialect)),
        options_(DestinationOptions::parse(options)) {}

  std::size_t slots() const override { return options_.targets.size(); }
  bool accumulates() const override { return options_.accumulates(); }
  std::vector<std::string> sync_keys(std::size_t slot) const override { return options_.sync_keys(slot); }

  void deliver(const Session& session, const Delivery& delivery) const override {
    std::vector<Slot> present;
    std::vector<TableName> idle;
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
    return Ledger::of_intent(*dialect, session.connection, notes).settle(mark);
  }

 private:
  Driver driver_;
  MakeWriteDialect make_dialect_;
  DestinationOptions options_;
};

// Only some deliveries need them, so their lack is no error.
std::string rehearse_staging(WriteDialect& dialect) {
  auto& database = dialect.database();
  database.execute(std::string(database.dialect().begin_writing));
  const auto refusal = attempt(database, "tablecast_rehearsal",
                               [&] { const StagingTable trial(database, {.name = dialect.new_name()}); });
  database.execute("ROLLBACK");
  return refusal ? formatted(". Merge and sync would fail, as they need temporary tables: {}", refusal->what()) : "";
}

}  // namespace

Connector as_destination(Connector connector, const Driver& driver, const MakeWriteDialect& make_dialect) {
  connector.family = "sql:SQLDest";
  std::ranges::move(Ledger::fields(), std::back_inserter(connector.fields));
  connector.validate = [validate = connector.validate](const Connection& connection) {
    if (validate) validate(connection);
    Ledger::table_of(connection);
  };
  connector.check = [driver, make_dialect](const Session& session) {
    const auto database = driver.open(session);
    const auto dialect = make_dialect(*database);
    const auto table = Ledger::table_of(session.connection);
    const auto ledger =
        table ? Ledger(*dialect, dialect->place_for(*table)).rehearse() : "Batches are delivered at least once";
    return formatted("{}. {}{}", database->summary(), ledger, rehearse_staging(*dialect));
  };
  connector.make_destination = [driver, make_dialect](const JsonObject& options) {
    return std::make_unique<SqlDestination>(driver, make_dialect, options);
  };
  return connector;
}

}  // namespace tablecast::connect::sql
