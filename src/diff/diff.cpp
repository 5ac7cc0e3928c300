#include "diff/diff.h"

#include <algorithm>
#include <future>
#include <queue>

#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>
#include <arrow/record_batch.h>

#include "base/mutex.h"
#include "base/text.h"
#include "diff/hash_files.h"
#include "diff/key_index.h"
#include "diff/keys.h"
#include "diff/pick_rows.h"
#include "store/parquet/arrow_status.h"
#include "store/parquet/file_writer.h"
#include "store/parquet/scan_reader.h"

namespace tablecast::diff {
namespace {

using store::check;
using store::unwrap;

// A thread is not worth starting for a small frame.
template <typename Work>
auto in_background(std::int64_t rows, Work work) {
  constexpr std::int64_t small = 20'000;
  return std::async(rows < small ? std::launch::deferred : std::launch::async, std::move(work));
}

// `next` gives the first wanted row from its argument on, or the count of rows. `take` gets those rows, a batch at a
// time, for as long as it returns true.
template <typename Next, typename Take>
void read_rows(const Scan& scan, const Workspace& workspace, const Next& next, const Take& take) {
  std::optional<store::ScanReader> reader;
  for (std::int64_t first = 0, row = next(0); row < scan.rows;) {
    workspace.check_not_stopped();
    // Opening anew passes over whole row groups unread.
    if (constexpr std::int64_t far = 1 << 19; !reader || row - first > far) reader.emplace(scan, first = row);
    const auto batch = reader->next();
    if (!batch) fail(Code::internal, "A version has fewer rows than the catalog says");
    arrow::Int64Builder picks;
    for (; row < first + batch->num_rows(); row = next(row + 1)) check(picks.Append(row - first));
    first += batch->num_rows();
    if (picks.length() > 0 && !take(unwrap(arrow::compute::Take(batch, unwrap(picks.Finish()))).record_batch())) return;
  }
}

// `rows` are in order.
std::vector<HashedRow> hash_keys_at(const Scan& scan, const std::vector<std::string>& keys,
                                    std::span<const std::int64_t> rows, const Workspace& workspace) {
  std::vector<HashedRow> hashed;
  auto wanted = rows.begin();
  const auto next = [&](std::int64_t /*row*/) { return wanted == rows.end() ? scan.rows : *wanted++; };
  read_rows(only_keys(scan, keys), workspace, next, [&](const store::Batch& batch) {
    for (const Hash& key : hash_rows(*batch)) hashed.push_back({key, 0, rows[hashed.size()]});
    return true;
  });
  return hashed;
}

Schema with_op(Schema schema, std::string_view op) {
  schema.push_back({std::string(op), {TypeKind::string}});
  check_column_names(schema);
  return schema;
}

}  // namespace

Diff::Diff(Scan old, Scan current, const std::vector<std::string>& keys, const Workspace& workspace)
    : workspace_(workspace),
      old_(std::move(old)),
      current_(std::move(current)),
      projection_(old_, current_.schema, workspace, keys) {
  if (old_.schema == current_.schema) leave_out_shared_files(!keys.empty());
  deleted_.assign(old_.rows, current_.rows == 0);
  replaced_.assign(old_.rows, false);
  inserted_.assign(current_.rows, old_.rows == 0);
  updated_.assign(current_.rows, false);
  if (old_.rows == 0 || current_.rows == 0) {
    counts_ = {.inserted = current_.rows, .deleted = old_.rows};
    return;
  }
  if (match_by_alignment(keys)) return;

  const auto rows = std::max(old_.rows, current_.rows);
  Partitions old_hashes(rows, workspace);
  Partitions current_hashes(rows, workspace);
  auto hashing = in_background(rows, [&] { hash(Side::old, keys, old_hashes); });
  hash(Side::current, keys, current_hashes);
  hashing.get();
  match(old_hashes, current_hashes);
}

void Diff::leave_out_shared_files(bool has_keys) {
  auto rest = exchange_between(old_.schema, old_.layers, current_.layers);
  if (old_.has_deletions() || current_.has_deletions()) {
    if (rest.rows() > old_.rows + current_.rows) return;
    // Rows that came and went would repeat a key.
    if (has_keys) rest = cancel_out(rest, workspace_);
  }
  rest.removed.pin = old_.pin;
  rest.added.pin = current_.pin;
  old_ = std::move(rest.removed);
  current_ = std::move(rest.added);
}

RowExchange Diff::exchange() const {
  return {pick_rows(old_, deleted_, workspace_), pick_rows(current_, inserted_, workspace_)};
}

bool Diff::match_by_alignment(const std::vector<std::string>& keys) {
  // Below this, the general way has no need to spill, and is as quick.
  const auto many_rows = static_cast<std::int64_t>(workspace_.memory_bytes / 512);
  if (std::min(old_.rows, current_.rows) < many_rows || old_.schema != current_.schema || old_.has_deletions() ||
      current_.has_deletions()) {
    return false;
  }
  const auto unmatched = align(old_, current_, workspace_);
  if (!unmatched) return false;

  for (const auto row : unmatched->old) deleted_[row] = true;
  for (const auto row : unmatched->current) inserted_[row] = true;
  counts_ = {.inserted = std::ssize(unmatched->current), .deleted = std::ssize(unmatched->old)};
  if (keys.empty() || counts_.inserted == 0 || counts_.deleted == 0) return true;

  auto reading_old = in_background(old_.rows, [&] { return hash_keys_at(old_, keys, unmatched->old, workspace_); });
  const auto current_rows = hash_keys_at(current_, keys, unmatched->current, workspace_);
  const auto old_rows = reading_old.get();
  KeyIndex index;
  for (const auto& row : old_rows) index.add(row);
  for (const auto& row : current_rows) {
    const auto* before = index.find(row.key);
    if (before == nullptr) continue;
    deleted_[before->row.row] = false;
    replaced_[before->row.row] = true;
    inserted_[row.row] = false;
    updated_[row.row] = true;
    counts_ = {counts_.inserted - 1, counts_.updated + 1, counts_.deleted - 1};
  }
  return true;
}

void Diff::hash(Side side, const std::vector<std::string>& keys, Partitions& partitions) const {
  const auto positions = key_positions(current_.schema, keys);
  store::ScanReader reader(side == Side::old ? old_ : current_);
  std::int64_t row = 0;
  while (const auto stored = reader.next()) {
    workspace_.check_not_stopped();
    const auto batch = side == Side::old ? projection_.apply(stored) : stored;
    auto contents = hash_rows(*batch);
    auto key_hashes = keys.empty() ? contents : hash_rows(*batch, positions);
    // A lost value is not the null that stands for it. With its hash moved, it equals nothing on the other side.
    for (const auto& column : side == Side::old ? std::span(lost_columns()) : std::span<const std::string>()) {
      const bool is_key = keys.empty() || std::ranges::contains(keys, column);
      for (const auto lost : Projection::rows_that_lost(column, stored, batch)) {
        ++(is_key ? key_hashes : contents)[lost].low;
      }
    }
    for (std::size_t i = 0; i < contents.size(); ++i) partitions.add({key_hashes[i], contents[i].low, row++});
  }
}

// Of rows that are alike, the first of one side match the first of the other.
void Diff::match(const Partitions& old, const Partitions& current) {
  using Rows = std::span<const HashedRow>;
  Mutex marking;
  const auto match_every_other = [&](std::size_t first) {
    KeyIndex index;
    std::vector<std::int64_t> inserted, updated, replaced, deleted;
    const auto mark = [&] {
      const Lock lock(marking);
      for (const auto row : inserted) inserted_[row] = true;
      for (const auto row : updated) updated_[row] = true;
      for (const auto row : replaced) replaced_[row] = true;
      for (const auto row : deleted) deleted_[row] = true;
      counts_.inserted += std::ssize(inserted);
      counts_.updated += std::ssize(updated);
      for (auto* rows : {&inserted, &updated, &replaced, &deleted}) rows->clear();
    };
    const auto count_old = [&](Rows rows) {
      for (const auto& row : rows) index.add(row);
    };
    const auto match_current = [&](Rows rows) {
      for (const auto& row : rows) {
        auto* before = index.find(row.key);
        if (before == nullptr || before->taken == before->count) {
          inserted.push_back(row.row);
          continue;
        }
        ++before->taken;
        if (before->row.content == row.content) continue;
        updated.push_back(row.row);
        replaced.push_back(before->row.row);
      }
      mark();
    };
    const auto find_unmatched = [&](Rows rows) {
      for (const auto& row : rows) {
        if (index.find(row.key)->taken-- <= 0) deleted.push_back(row.row);
      }
      mark();
    };
    for (auto part = first; part < old.count(); part += 2, index.clear()) {
      workspace_.check_not_stopped();
      old.read(part, count_old);
      current.read(part, match_current);
      old.read(part, find_unmatched);
    }
  };
  auto odd_parts = in_background(old_.rows, [&] { match_every_other(1); });
  match_every_other(0);
  odd_parts.get();
  counts_.deleted = old_.rows + counts_.inserted - current_.rows;
}

Scan Diff::write(std::string_view op, std::int64_t limit) const {
  Schema schema = with_op(current_.schema, op);
  auto deletions = in_background(old_.rows, [&] { return write(Side::old, schema, limit); });
  auto rest = write(Side::current, schema, limit);
  auto files = deletions.get();
  files.append_range(std::move(rest));
  return Scan::of_files(std::move(schema), std::move(files));
}

std::array<Scan, 2> Diff::write_apart(std::string_view op, std::int64_t limit) const {
  const auto frame = [&](Side side, const Schema& schema) {
    return Scan::of_files(schema, write(side, schema, limit));
  };
  auto deletions = in_background(old_.rows, [&] { return frame(Side::old, with_op(old_.schema, op)); });
  auto rest = frame(Side::current, with_op(current_.schema, op));
  return {deletions.get(), std::move(rest)};
}

std::vector<DataFile> Diff::write(Side side, const Schema& schema, std::int64_t limit) const {
  struct Kind {
    std::string_view op;
    const std::vector<bool>* rows;
    std::int64_t wanted;
  };
  auto kinds = side == Side::old ? std::vector<Kind>{{"d", &deleted_, std::min(limit, counts_.deleted)}}
                                 : std::vector<Kind>{{"i", &inserted_, std::min(limit, counts_.inserted)},
                                                     {"u", &updated_, std::min(limit, counts_.updated)}};
  const Scan& scan = side == Side::old ? old_ : current_;
  const bool is_as_stored = std::ranges::equal(scan.schema, std::span(schema).first(schema.size() - 1));
  if (std::ranges::all_of(kinds, [](const Kind& kind) { return kind.wanted == 0; })) return {};

  std::queue<std::string_view> unwritten_ops;
  const auto next = [&](std::int64_t row) {
    std::erase_if(kinds, [](const Kind& kind) { return kind.wanted == 0; });
    for (; !kinds.empty() && row < scan.rows; ++row) {
      for (auto& kind : kinds) {
        if (!(*kind.rows)[row]) continue;
        --kind.wanted;
        unwritten_ops.push(kind.op);
        return row;
      }
    }
    return scan.rows;
  };
  store::FileWriter writer(workspace_.scratch.new_file(".parquet"), schema);
  read_rows(scan, workspace_, next, [&](const store::Batch& stored) {
    arrow::LargeStringBuilder ops;
    for (; ops.length() < stored->num_rows(); unwritten_ops.pop()) check(ops.Append(unwritten_ops.front()));
    const auto batch = is_as_stored ? stored : projection_.apply(stored);
    writer.write(*unwrap(batch->AddColumn(batch->num_columns(), schema.back().name, unwrap(ops.Finish()))));
    return true;
  });
  return {writer.finish()};
}

std::map<Hash, store::Batch> Diff::before_update(const std::vector<std::string>& keys,
                                                 const std::set<Hash>& wanted) const {
  std::map<Hash, store::Batch> found;
  if (wanted.empty()) return found;
  const auto positions = key_positions(current_.schema, keys);
  const auto next = [&](std::int64_t row) {
    return std::find(replaced_.begin() + row, replaced_.end(), true) - replaced_.begin();
  };
  read_rows(old_, workspace_, next, [&](const store::Batch& batch) {
    const auto hashes = hash_rows(*projection_.apply(batch), positions);
    for (std::int64_t row = 0; row < batch->num_rows(); ++row) {
      if (!wanted.contains(hashes[row])) continue;
      // A slice would keep the whole batch in memory.
      arrow::Int64Builder pick;
      check(pick.Append(row));
      found[hashes[row]] = unwrap(arrow::compute::Take(batch, unwrap(pick.Finish()))).record_batch();
    }
    return found.size() < wanted.size();
  });
  return found;
}

std::string unused_op_column(const Schema& schema) {
  std::string name(op_column);
  while (std::ranges::contains(schema, name, [](const Column& column) { return to_lower(column.name); })) name += '_';
  return name;
}

}  // namespace tablecast::diff
