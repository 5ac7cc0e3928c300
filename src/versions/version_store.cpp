#include "versions/version_store.h"

#include <algorithm>

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>

#include "diff/fingerprint.h"
#include "diff/hash_files.h"
#include "diff/keys.h"
#include "store/parquet/remote_file.h"
#include "store/parquet/scan_reader.h"

namespace tablecast::versions {
namespace {

// A deleted row is named by its key, so a key column whose new type cannot hold an old value goes back to its old type.
Scan with_room_for_old_keys(Scan current, const Scan& old, const Keys& keys, const diff::Workspace& workspace) {
  Schema schema = current.schema;
  for (auto& column : schema) {
    if (!std::ranges::contains(keys, column.name)) continue;
    if (diff::Projection(old, {column}, workspace, keys).lost_columns().empty()) continue;
    column = *std::ranges::find(old.schema, column.name, &Column::name);
  }
  if (schema == current.schema) return current;
  const diff::Projection projection(current, schema, workspace, keys);
  if (!projection.lost_columns().empty()) {
    fail(Code::invalid,
         "Neither the old type of the key column '{}' nor its new one holds all its values, so deleted rows cannot be "
         "named. To get every row as an insert, set this function's cursor to NONE with: tablecast fn state",
         projection.lost_columns().front());
  }
  return projection.write(current, workspace);
}

// Whether the rows of `table` that have the keys of `some` have them once each, and not null.
bool are_unique(const Scan& table, const Scan& some, const Keys& keys, diff::RowFinder& finder,
                const diff::Workspace& workspace) {
  const Scan columns = diff::only_keys(some, keys);
  std::vector<store::Hash> wanted, found;
  for (store::ScanReader reader(columns); const auto batch = reader.next();)
    wanted.append_range(store::hash_rows(*batch));
  bool has_nulls = false;
  finder.take(table, finder.find(table, keys, wanted, store::Equality::bits, workspace), columns.schema, workspace,
              [&](const store::Batch& batch) {
                has_nulls |=
                    std::ranges::any_of(batch->columns(), [](const auto& column) { return column->null_count() > 0; });
                found.append_range(store::hash_rows(*batch));
              });
  std::ranges::sort(found);
  return !has_nulls && std::ranges::adjacent_find(found) == found.end();
}

}  // namespace

Keys shared_keys(const std::optional<catalog::Version>& from, const catalog::Version& to) {
  return !from || std::ranges::is_permutation(from->keys, to.keys) ? to.keys : Keys{};
}

Scan VersionStore::open(Scan stored) const {
  Scan scan = files_.open(std::move(stored), attempt_, attempt_.stop_possible());
  const Lock lock(mutex_);
  opened_.push_back(scan.pin);
  return scan;
}

BaseVersion VersionStore::open_as_base(VersionKey version) const {
  return {open(version), versions_.layer_owners(version), versions_.keys(version)};
}

std::optional<Scan> VersionStore::open_if_sound(VersionKey version) const {
  try {
    return open(version);
  } catch (const Error& error) {
    if (error.code() != Code::invalid) throw;
    return std::nullopt;
  }
}

std::string VersionStore::known_sum_of_rows(VersionKey version) const {
  auto sum = versions_.sum_of_rows(version);
  return sum.starts_with(formatted("{}:", store::row_hash_algorithm)) ? sum : "";
}

bool VersionStore::may_repeat(VersionKey version, const ResultFrame& frame) const {
  if (!frame.sum_of_rows.empty()) {
    if (const auto sum = known_sum_of_rows(version); !sum.empty()) return sum == frame.sum_of_rows;
  }
  return versions_.rows(version) == frame.scan.rows;
}

std::string VersionStore::sum_of_rows(VersionKey version, const Scan& scan, const diff::Workspace& workspace) const {
  auto sum = known_sum_of_rows(version);
  if (sum.empty()) {
    sum = diff::sum_of_rows(scan, workspace);
    versions_.set_sum_of_rows(version, sum);
  }
  return sum;
}

bool VersionStore::differ(const catalog::Version& a, const catalog::Version& b,
                          const diff::Workspace& workspace) const {
  if (a.rows != b.rows) return true;
  const Scan first = open(a.key);
  const Scan second = open(b.key);
  if (first.schema != second.schema) return true;
  if (first.has_deletions() || second.has_deletions()) {
    return diff::Diff(first, second, {}, workspace).counts().inserted != 0;
  }
  return first.layers != second.layers && sum_of_rows(a.key, first, workspace) != sum_of_rows(b.key, second, workspace);
}

bool VersionStore::is_same_frame(VersionKey version, const Scan& frame) const {
  const auto stored = versions_.rows(version) == frame.rows ? open_if_sound(version) : std::nullopt;
  return stored && stored->schema == frame.schema && stored->layers == frame.layers;
}

diff::Diff VersionStore::diff(const std::optional<catalog::Version>& from, const catalog::Version& to,
                              const diff::Workspace& workspace) const {
  return {from ? open(from->key) : Scan{}, open(to.key), shared_keys(from, to), workspace};
}

Scan VersionStore::changes(const std::optional<catalog::Version>& from, const catalog::Version& to,
                           const diff::Workspace& workspace, RunLog& log) const {
  const Keys keys = shared_keys(from, to);
  const Scan old = from ? open(from->key) : Scan{};
  const diff::Diff difference(old, with_room_for_old_keys(open(to.key), old, keys, workspace), keys, workspace);
  for (const auto& column : difference.lost_columns()) {
    if (difference.counts().deleted == 0) break;
    log.warn(
        formatted("The column '{}' changed to a type that cannot hold some of its old values. In @CHANGES, a "
                  "deleted row has null for such a value",
                  column));
  }
  return difference.write();
}

bool VersionStore::has_keys(VersionKey version, const Keys& keys) const {
  return std::ranges::is_permutation(versions_.keys(version), keys);
}

void VersionStore::check_keys(const ResultFrame& frame, const Keys& keys, std::optional<VersionKey> previous,
                              diff::RowFinder& finder, const diff::Workspace& workspace) const {
  constexpr std::int64_t few_rows = 10'000;
  if (keys.empty()) return;
  const bool has_checked_parent = frame.parent && has_keys(*frame.parent, keys);
  if (has_checked_parent && frame.added.empty()) return;
  const auto checked = has_checked_parent ? frame.parent : previous;
  if (frame.scan.rows >= few_rows && checked && has_keys(*checked, keys)) {
    const auto before = open_if_sound(*checked);
    if (before && before->schema == frame.scan.schema) {
      const Scan added = diff::exchange_between(before->schema, before->layers, frame.scan.layers).added;
      if (8 * added.rows < frame.scan.rows && are_unique(frame.scan, added, keys, finder, workspace)) return;
    }
  }
  // This also says which rows are at fault.
  diff::check_keys(frame.scan, keys, workspace);
}

catalog::NewVersion VersionStore::shape(const ResultFrame& frame, const Keys& keys, std::optional<VersionKey> previous,
                                        const diff::Workspace& workspace) const {
  catalog::NewVersion version{
      frame.scan.schema, frame.parent, {.added = frame.added, .keys = keys}, frame.scan.rows, frame.sum_of_rows};
  if (frame.added.empty()) return version;
  if (const auto before = previous && may_repeat(*previous, frame) ? open_if_sound(*previous) : std::nullopt) {
    const bool may_read = std::ranges::none_of(frame.added, store::is_staged);
    if (store::has_same_bytes(*before, frame.scan) ||
        (may_read && diff::is_identical(*before, frame.scan, workspace))) {
      version.parent = previous;
      version.layer.added.clear();
      return version;
    }
  }
  BaseVersion base;
  if (frame.parent) {
    base = {frame.scan, versions_.layer_owners(*frame.parent)};
    base.scan.layers.resize(base.owners.size());
    base.scan.rows = versions_.rows(*frame.parent);
  }
  version = append_rows(base, Scan::of_files(frame.scan.schema, frame.added), keys, workspace);
  version.sum_of_rows = frame.sum_of_rows;
  return version;
}

Pin VersionStore::adopt(const std::vector<catalog::NewVersion*>& versions) const {
  std::vector<DataFile*> files;
  for (auto* version : versions) {
    for (auto& file : version->layer.added) files.push_back(&file);
    for (auto& file : version->layer.deleted) files.push_back(&file);
  }
  return files_.adopt(files, attempt_);
}

void VersionStore::prepare_for_diffs(const catalog::NewVersion& version, const diff::Workspace& workspace) const {
  // What builds on a parent is compared by the files that it adds.
  if (version.layer.keys.empty() || version.parent) return;
  auto loose = version.layer.added;
  std::erase_if(loose, [](const DataFile& file) { return file.form != DataFile::Form::loose; });
  diff::prepare_hash_files(files_.store().locate(Scan::of_files(version.schema, std::move(loose))), workspace);
}

}  // namespace tablecast::versions
