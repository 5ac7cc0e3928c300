#include "connect/postgres/feed/decoder.h"

#include <algorithm>

#include "base/limits.h"
#include "connect/postgres/binary.h"

namespace tablecast::connect::postgres {
namespace {

constexpr std::size_t most_held_bytes = limits::mebibyte / 4;

std::string take_name(std::string_view& in) {
  std::string name(take_bytes(in, in.find('\0')));
  take_bytes(in, 1);
  return name;
}

Timestamp take_time(std::string_view& in) {
  constexpr std::int64_t epoch = epoch_seconds * sql::micros_per_second;
  const auto micros = take<std::int64_t>(in);
  if (micros > INT64_MAX - epoch) fail(Code::internal, "PostgreSQL sent a commit time that is out of range");
  return Timestamp(std::chrono::microseconds(epoch + micros));
}

struct Cell {
  char kind;  // Null, unchanged, text or binary.
  std::string_view bytes;

  bool has_value() const { return kind == 't' || kind == 'b'; }
};

Cell take_cell(std::string_view& in) {
  Cell cell{take<char>(in)};
  if (cell.has_value()) {
    cell.bytes = take_bytes(in, take<std::uint32_t>(in));
  } else if (cell.kind != 'n' && cell.kind != 'u') {
    fail(Code::internal, "PostgreSQL sent a value of an unknown kind");
  }
  return cell;
}

void take_row_start(std::string_view& in, const Relation& relation) {
  take<char>(in);
  if (take<std::uint16_t>(in) != relation.fields.size()) fail(Code::internal, "A row does not fit its table's columns");
}

// It stays in the log, whatever is done to the row.
Error unfit_value(const Error& error, const std::string& place) {
  if (error.code() != Code::invalid) return error;
  return {Code::diverged, formatted("{}: {}. Change that value at the source", place, error.what())};
}

}  // namespace

Decoder::Decoder(FeedClient& client, const FeedOptions& options, const Started& started, ChangeSink& sink)
    : client_(client),
      options_(options),
      tables_(started.tables),
      sink_(sink),
      position_tail_(started.position.text_after_lsn()),
      described_(tables_.size()),
      casts_(client),
      committed_(started.position.lsn),
      until_(Position::parse(options.until).value_or(Position{INT64_MAX}).lsn) {}

void Decoder::take_message(std::string_view message) {
  const auto kind = peek<char>(message);
  if (kind == 'R') flush();
  const bool needs_casts = (kind == 'I' || kind == 'U' || kind == 'D') && request_casts(message.substr(1));
  if (!needs_casts && held_.empty()) return apply(message);
  held_bytes_ += held_.emplace_back(message).size();
  if (held_bytes_ >= most_held_bytes) flush();
}

void Decoder::flush() {
  if (held_.empty()) return;
  casts_.run();
  for (const auto& message : held_) apply(message);
  held_.clear();
  held_bytes_ = 0;
}

void Decoder::move_to(Lsn lsn) {
  flush();
  if (!is_in_transaction() && lsn > committed_ && !has_ended()) commit(lsn);
}

void Decoder::commit(Lsn lsn) {
  transaction_.clear();
  committed_ = lsn;
  sink_.commit(position_.assign(std::to_string(lsn)).append(position_tail_));
}

void Decoder::apply(std::string_view message) {
  if (has_ended()) return;
  switch (const auto kind = take<char>(message)) {
    case 'B':
      if (take<Lsn>(message) >= until_) return commit(until_);
      time_ = take_time(message);
      transaction_ = std::to_string(take<std::uint32_t>(message));
      return;
    case 'C':
      take_bytes(message, 1 + sizeof(Lsn));  // Flags, and where the commit's record starts.
      return commit(take<Lsn>(message));
    case 'R': return read_relation(message);
    case 'I': return read_change(ChangeOp::insert, message);
    case 'U': return read_change(ChangeOp::update, message);
    case 'D': return read_change(ChangeOp::remove, message);
    case 'T': return read_truncate(message);
    case 'O':
    case 'Y': return;  // The names of an origin and of a type.
    default: fail(Code::internal, "PostgreSQL sent a message of the unknown kind '{}'", kind);
  }
}

void Decoder::read_relation(std::string_view in) {
  const auto id = take<Oid>(in);
  take_name(in);
  take_name(in);
  const bool logs_old_rows = take<char>(in) == 'f';
  std::vector<TableColumn> columns(take<std::uint16_t>(in));
  std::vector<std::size_t> identity;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if ((take<std::uint8_t>(in) & 1) != 0) identity.push_back(i);
    columns[i] = {take_name(in), take<Oid>(in), take<std::int32_t>(in)};
  }
  const auto table = std::ranges::find_if(
      tables_, [id](const Table& candidate) { return std::ranges::contains(candidate.parts, id, &Part::id); });
  if (table == tables_.end()) return check_stranger(id, columns);
  if (options_.reloads_after_ddl && (!logs_old_rows || !std::ranges::is_permutation(columns, table->columns))) {
    expect_same_tables();
  }

  Relation& relation = relations_[id] = Relation::of(client_, *table, columns);
  relation.slot = table - tables_.begin();
  described_[relation.slot] = nullptr;
  const auto is_in_identity = [&](const std::string& key) {
    return std::ranges::any_of(identity, [&](std::size_t field) { return columns[field].name == key; });
  };
  if (options_.mirror || !std::ranges::all_of(table->keys, is_in_identity)) return;
  for (const auto field : identity) relation.identity.push_back(relation.fields[field].column);
}

// Another table of the publication, unless it is a partition that is new, or that has gone since.
void Decoder::check_stranger(Oid id, const std::vector<TableColumn>& columns) {
  if (std::ranges::none_of(tables_, &Table::is_partitioned)) return;
  expect_same_tables();
  for (const auto& table : tables_) {
    if (!table.is_partitioned || !std::ranges::is_permutation(columns, table.columns)) continue;
    if (client_.is_true(
            formatted("{} IN (SELECT relid FROM pg_get_publication_tables({}))", id, literal(options_.publication)))) {
      return;
    }
    fail(Code::diverged, "The log has changes to what may have been a partition of '{}', since dropped or detached",
         table.shown);
  }
}

void Decoder::expect_same_tables() {
  // The log may tell of a commit a moment before the catalog shows it.
  while (client_.is_true(formatted("EXISTS (SELECT FROM pg_locks WHERE transactionid = '{}')", transaction_))) {
    client_.execute("SELECT pg_sleep(0.01)");
  }
  expect_tables(client_, options_, tables_);
}

const Relation* Decoder::find_relation(Oid id) const {
  const auto found = relations_.find(id);
  return found == relations_.end() ? nullptr : &found->second;
}

bool Decoder::request_casts(std::string_view in) {
  const auto* relation = find_relation(take<Oid>(in));
  if (relation == nullptr || !relation->has_casts) return false;
  while (!in.empty()) {
    take_row_start(in, *relation);
    for (const auto& field : relation->fields) {
      const auto cell = take_cell(in);
      if (cell.has_value() && !field.cast.empty()) casts_.add(field, cell.bytes, cell.kind == 'b');
    }
  }
  return true;
}

void Decoder::read_change(ChangeOp op, std::string_view in) {
  const auto* relation = find_relation(take<Oid>(in));
  if (relation == nullptr) return;
  if (std::exchange(described_[relation->slot], relation) != relation)
    sink_.describe(relation->slot, relation->described);
  arena_.clear();
  Change change{.slot = relation->slot, .op = op, .transaction = transaction_, .committed = time_};
  // The old row is whole ('O'), or only its identity ('K'), or left out because that has not changed.
  const char first = peek<char>(in);
  if (op != ChangeOp::insert && first != 'O' && relation->identity.empty()) lack_old_row(*relation);
  if (first != 'N') read_row(in, *relation, before_, false);
  if (op != ChangeOp::remove) {
    read_row(in, *relation, after_, first != 'N');
    change.after = after_;
  }
  if (op == ChangeOp::update && first == 'N') {
    before_.assign(after_.size(), {});
    for (const auto column : relation->identity) before_[column] = after_[column];
  }
  if (op != ChangeOp::insert) change.before = before_;
  try {
    sink_.add(change);
  } catch (const Error& error) {
    throw unfit_value(error, formatted("Table '{}'", tables_[relation->slot].shown));
  }
}

void Decoder::read_row(std::string_view& in, const Relation& relation, std::vector<sql::Value>& row, bool has_old) {
  take_row_start(in, relation);
  row.resize(relation.fields.size());
  for (const auto& field : relation.fields) {
    const auto cell = take_cell(in);
    const auto& [name, type] = relation.described.schema[field.column];
    if (cell.kind == 'n') {
      row[field.column] = {};
    } else if (cell.kind == 'u') {
      // It is a large value, so a null there stands for one that was not logged.
      if (!has_old || before_[field.column].is_null()) lack_old_row(relation);
      row[field.column] = before_[field.column];
    } else {
      try {
        row[field.column] = decode(field.cast.empty() ? cell.bytes : casts_.next(), field.type, type, arena_);
      } catch (const Error& error) {
        throw unfit_value(error, formatted("Table '{}', column '{}': a value does not fit {}",
                                           tables_[relation.slot].shown, name, to_string(type)));
      }
    }
  }
}

void Decoder::read_truncate(std::string_view in) {
  std::vector<Oid> ids(take_count(in));
  take_bytes(in, 1);  // Options.
  for (auto& id : ids) id = take<Oid>(in);
  for (std::size_t slot = 0; slot < tables_.size(); ++slot) {
    const auto& parts = tables_[slot].parts;
    const auto emptied =
        std::ranges::count_if(parts, [&](const Part& part) { return std::ranges::contains(ids, part.id); });
    if (emptied == 0) continue;
    if (emptied < std::ssize(parts)) {
      if (options_.reloads_after_ddl) expect_same_tables();
      fail(Code::diverged, "A partition of '{}' was truncated, and the log does not say which rows it held",
           tables_[slot].shown);
    }
    sink_.add({.slot = slot, .op = ChangeOp::truncate, .transaction = transaction_, .committed = time_});
  }
}

void Decoder::lack_old_row(const Relation& relation) const {
  fail(Code::diverged, "A change to '{}' was logged without REPLICA IDENTITY FULL, so some of its values are unknown",
       tables_[relation.slot].shown);
}

}  // namespace tablecast::connect::postgres
