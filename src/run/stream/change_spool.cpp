#include "run/stream/change_spool.h"

#include <algorithm>

#include "db/frame_rows.h"
#include "db/frame_sink.h"
#include "value/value_text.h"

namespace tablecast::run {
namespace {

using connect::Change;
using connect::ChangeOp;
using connect::FeedShape;

// A frame that costs nothing until it has a row.
class LazyFrame {
 public:
  // Returns about how many bytes the row took.
  template <typename Cell>
  std::int64_t add(const connect::Session& session, FeedShape shape, const Schema& table, const Cell& cell) {
    if (!sink_) {
      sink_ = std::make_unique<db::FrameSink>(session);
      sink_->start(columns_of(shape, table));
    }
    const auto before = sink_->bytes();
    sink_->add([&cell](std::size_t column, Arena& /*arena*/) -> Value { return cell(column); });
    return sink_->bytes() - before;
  }

  std::optional<Scan> finish() { return sink_ ? std::optional(std::exchange(sink_, nullptr)->finish()) : std::nullopt; }

 private:
  std::unique_ptr<db::FrameSink> sink_;
};

bool changes_key(const connect::FeedTable& table, const Change& change) {
  std::string before, after;
  for (std::size_t i = 0; i < table.schema.size(); ++i) {
    if (!std::ranges::contains(table.keys, table.schema[i].name)) continue;
    append_json(before, change.before[i]);
    append_json(after, change.after[i]);
    if (before != after) return true;
  }
  return false;
}

void check_widths(const Schema& schema, const Change& change) {
  const bool has_before = change.op == ChangeOp::update || change.op == ChangeOp::remove;
  const bool has_after = change.op == ChangeOp::update || change.op == ChangeOp::insert;
  if (schema.empty() || change.before.size() != (has_before ? schema.size() : 0) ||
      change.after.size() != (has_after ? schema.size() : 0)) {
    fail(Code::internal, "The feed gave a row that does not fit its table's columns");
  }
}

}  // namespace

Schema columns_of(FeedShape shape, const Schema& table) {
  Schema schema = table;
  if (shape != FeedShape::changes) return schema;
  schema.push_back({"@td.cdc.meta.op", {TypeKind::string}});
  schema.push_back({"@td.cdc.meta.tx", {TypeKind::string}});
  schema.push_back({"@td.cdc.meta.ts", {.kind = TypeKind::timestamp, .zone = "UTC"}});
  for (const auto& [name, type] : table) schema.push_back({"@td.cdc.data.col.old." + name, type});
  return schema;
}

struct ChangeSpool::Slot {
  SlotChanges done;
  LazyFrame removed;
  LazyFrame added;  // Also holds messages, and changes.

  void start_over(Scan rows) {
    done.mirror.loaded = std::move(rows);
    done.mirror.is_added.clear();
    removed = {};
    added = {};
  }
};

ChangeSpool::ChangeSpool(FeedShape shape, const FeedTables& tables, const Path& scratch)
    : shape_(shape), folder_(scratch), session_{no_connection_, folder_}, slots_(tables.size()) {
  for (std::size_t i = 0; i < tables.size(); ++i) slots_[i].done.table = tables[i];
}

ChangeSpool::~ChangeSpool() = default;

void ChangeSpool::describe(std::size_t index, const connect::FeedTable& table) {
  Slot& slot = slots_.at(index);
  if (shape_ != FeedShape::mirror && slot.done.table.schema != table.schema) {
    if (auto frame = slot.added.finish()) slot.done.frames.push_back(std::move(*frame));
  }
  slot.done.table = table;
}

void ChangeSpool::add(const Change& change) {
  Slot& slot = slots_.at(change.slot);
  check_widths(slot.done.table.schema, change);
  if (shape_ == FeedShape::mirror) {
    add_to_mirror(slot, change);
  } else if (change.op == ChangeOp::update && changes_key(slot.done.table, change)) {
    // As an update, it would leave the old key behind in whatever is merged by key.
    add_as_row(slot, {change.slot, ChangeOp::remove, change.before, {}, change.transaction, change.committed});
    add_as_row(slot, {change.slot, ChangeOp::insert, {}, change.after, change.transaction, change.committed});
  } else {
    add_as_row(slot, change);
  }
  ++rows_;
}

void ChangeSpool::add_to_mirror(Slot& slot, const Change& change) {
  const Schema& schema = slot.done.table.schema;
  if (change.op == ChangeOp::truncate) slot.start_over({.schema = schema});
  for (const bool is_added : {false, true}) {
    const Row row = is_added ? change.after : change.before;
    if (row.empty()) continue;
    LazyFrame& side = is_added ? slot.added : slot.removed;
    bytes_ += side.add(session_, shape_, schema, [row](std::size_t column) { return row[column]; });
    slot.done.mirror.is_added.push_back(is_added);
  }
}

void ChangeSpool::add_as_row(Slot& slot, const Change& change) {
  constexpr std::string_view ops = "iudt";
  const auto width = slot.done.table.schema.size();
  const Row values = change.op == ChangeOp::remove ? change.before : change.after;
  const auto ticks = Ticks::of(change.committed.time_since_epoch().count(), micros_per_second);
  const std::array<Value, 3> facts{Text{ops.substr(std::to_underlying(change.op), 1)}, Text{change.transaction},
                                   Moment{ticks, true}};
  bytes_ += slot.added.add(session_, shape_, slot.done.table.schema, [&](std::size_t column) -> Value {
    if (column < width) return values.empty() ? Value() : values[column];
    if (column < width + facts.size()) return facts[column - width];
    return change.before.empty() ? Value() : change.before[column - width - facts.size()];
  });
}

void ChangeSpool::load(std::size_t index, const Scan& rows, bool replaces, const std::stop_token& stop) {
  if (shape_ == FeedShape::mirror) {
    auto files = rows.files();
    for (auto& file : files) {
      const Path moved = folder_.new_file(".parquet");
      std::filesystem::rename(from_file_uri(file.uri), moved);
      file.uri = to_file_uri(moved);
    }
    slots_.at(index).start_over(Scan::of_files(rows.schema, std::move(files)));
    rows_ += rows.rows;
    return;
  }
  slots_.at(index).done.superseded = slots_[index].done.frames.size();
  Change change{.slot = index, .op = ChangeOp::truncate, .transaction = "snapshot", .committed = now()};
  if (replaces) add(change);
  change.op = ChangeOp::insert;
  for (db::FrameRows reader(rows, stop); !(change.after = reader.next()).empty();) add(change);
  for (const auto& file : rows.files()) std::filesystem::remove(from_file_uri(file.uri));
}

std::vector<SlotChanges> ChangeSpool::finish() {
  std::vector<SlotChanges> finished;
  for (auto& [done, removed, added] : slots_) {
    const Scan none{.schema = done.table.schema};
    if (shape_ == FeedShape::mirror) {
      done.mirror.exchange = {removed.finish().value_or(none), added.finish().value_or(none)};
    } else if (auto frame = added.finish()) {
      done.frames.push_back(std::move(*frame));
    }
    finished.push_back(std::move(done));
  }
  return finished;
}

}  // namespace tablecast::run
