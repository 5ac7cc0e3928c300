#include "engine/reading/table_diff.h"

#include <algorithm>
#include <limits>
#include <map>
#include <set>

#include <arrow/record_batch.h>

#include "diff/keys.h"
#include "engine/reading/table_reading.h"
#include "store/parquet/cell_text.h"
#include "store/parquet/scan_reader.h"
#include "versions/version_store.h"

namespace tablecast::engine {
namespace {

using store::Hash;

void compare_schemas(const Schema& before, const Schema& after, TableDiff& diff) {
  auto last_kept = before.begin();
  for (const auto& column : after) {
    const auto old = std::ranges::find(before, column.name, &Column::name);
    if (old == before.end()) {
      diff.columns.push_back({column.name, std::nullopt, to_string(column.type)});
      continue;
    }
    if (old->type != column.type) diff.columns.push_back({column.name, to_string(old->type), to_string(column.type)});
    diff.columns_moved |= old < std::exchange(last_kept, old);
  }
  for (const auto& column : before) {
    if (!std::ranges::contains(after, column.name, &Column::name))
      diff.columns.push_back({column.name, to_string(column.type)});
  }
}

// Adds the rows past the first `offset` of each kind. Each also adds to `updated`: its key's hash, if it is an update.
void add_sample(const Scan& rows, std::int64_t offset, TableDiff& diff, std::vector<std::optional<Hash>>& updated) {
  SampleRows& sample = diff.samples.emplace_back(rows.schema);
  std::map<std::string, std::int64_t> seen;
  store::ScanReader reader(rows);
  while (const auto batch = reader.next()) {
    std::vector<Hash> hashes;
    for (std::int64_t row = 0; row < batch->num_rows(); ++row) {
      std::string op;
      store::append_text(op, *batch->column(batch->num_columns() - 1), row);
      if (++seen[op] <= offset) continue;
      store::append_json_line(sample.lines, *batch, row);
      if (op == "u" && hashes.empty()) hashes = store::hash_rows(*batch, diff::key_positions(rows.schema, diff.keys));
      updated.push_back(op == "u" ? std::optional(hashes.at(row)) : std::nullopt);
    }
  }
}

}  // namespace

TableDiff diff_table(DataFolder& folder, const Table& table, const std::optional<std::string>& from,
                     const std::optional<std::string>& to, std::int64_t sample_rows, std::int64_t offset) {
  check_sample_rows(sample_rows);
  auto& versions = folder.catalog().versions;
  const auto newer = one_version(versions, table, to.value_or("HEAD"));
  if (!from && newer.number == 1) return diff_versions(folder, std::nullopt, newer, sample_rows, offset);
  return diff_versions(folder, one_version(versions, table, from.value_or(formatted("INITIAL~{}", newer.number - 2))),
                       newer, sample_rows, offset);
}

void check_sample_rows(std::int64_t count) {
  if (count > limits::sample_rows)
    fail(Code::too_large, "A diff shows at most {} rows of each kind", limits::sample_rows);
}

TableDiff diff_versions(DataFolder& folder, const std::optional<catalog::Version>& from, const catalog::Version& to,
                        std::int64_t sample_rows, std::int64_t offset) {
  auto& versions = folder.catalog().versions;
  TableDiff result{from, to};
  const Schema schema = versions.scan(result.to.key).schema;
  const Schema old_schema = result.from ? versions.scan(result.from->key).schema : Schema{};
  compare_schemas(old_schema, schema, result);

  const ScratchFolder scratch(folder.home().scratch());
  const diff::Workspace workspace{scratch, folder.shutdown_token()};
  const versions::VersionStore store(versions, folder.files());
  const auto diff = store.diff(result.from, result.to, workspace);
  result.keys = versions::shared_keys(result.from, result.to);
  result.counts = diff.counts();
  Schema both = schema;
  both.append_range(old_schema);
  std::vector<std::optional<Hash>> updated;
  const auto limit = std::min(offset, std::numeric_limits<std::int64_t>::max() - sample_rows) + sample_rows;
  for (const Scan& rows : diff.write_apart(diff::unused_op_column(both), limit))
    add_sample(rows, offset, result, updated);
  std::set<Hash> wanted;
  for (const auto& hash : updated) {
    if (hash) wanted.insert(*hash);
  }
  const auto old_rows = diff.before_update(result.keys, wanted);
  result.old_schema = old_schema;
  for (const auto& hash : updated) {
    auto& line = result.before.emplace_back();
    if (hash) store::append_json_line(line, *old_rows.at(*hash), 0);
  }
  return result;
}

}  // namespace tablecast::engine
