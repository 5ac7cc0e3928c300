#include "run/changed_groups.h"

#include <algorithm>

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>

#include "base/text.h"
#include "diff/keys.h"
#include "diff/pick_rows.h"
#include "store/parquet/column_types.h"
#include "store/parquet/scan_reader.h"

namespace tablecast::run {
namespace {

// Past half of a table of this size, finding the groups costs more than leaving out the others saves.
constexpr std::int64_t many_rows = 10'000;
constexpr std::int64_t most_changed_rows = 2'000'000;  // LIMIT: Their groups are held in memory.

bool is_most_of(std::int64_t rows, const Scan& table) { return rows > many_rows && 2 * rows > table.rows; }

}  // namespace

bool ChangedGroups::has_columns(const Schema& schema) const {
  return std::ranges::all_of(columns_,
                             [&](const auto& name) { return std::ranges::contains(schema, name, &Column::name); });
}

void ChangedGroups::check_inputs(const versions::Arguments& arguments) const {
  const auto may_have_them = [&](const versions::Argument& argument) {
    const auto frame = argument.frames.at(0);
    return !frame || arguments.frames[*frame].scan.schema.empty() || has_columns(arguments.frames[*frame].scan.schema);
  };
  if (std::ranges::any_of(arguments.values, may_have_them)) return;
  fail(Code::invalid, "incremental_by: no input has the columns {}", join(columns_, ", "));
}

void ChangedGroups::check_result(const Schema& schema) const {
  if (schema.empty() || has_columns(schema)) return;
  fail(Code::invalid, "It must have the columns of incremental_by, {}, so that its groups can be replaced",
       join(columns_, ", "));
}

std::optional<std::vector<store::Hash>> ChangedGroups::hashes_in(const Schema& schema) const {
  const Schema wanted = diff::only_keys({.schema = schema}, columns_).schema;
  std::vector<store::Hash> hashes;
  for (const auto& [own, batch] : groups_) {
    arrow::ArrayVector values;
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      const auto given = batch->column(static_cast<int>(i));
      values.push_back(diff::convert_values(given, own[i].type, wanted[i].type, diff::Likeness::spelling));
      if (values.back()->null_count() > given->null_count()) return std::nullopt;
    }
    hashes.append_range(store::hash_rows(
        *arrow::RecordBatch::Make(store::arrow_schema(wanted), batch->num_rows(), values), store::Equality::value));
  }
  std::ranges::sort(hashes);
  return hashes;
}

std::expected<versions::Arguments, std::string> ChangedGroups::narrow(const versions::Arguments& arguments,
                                                                      const LastRun& last,
                                                                      const std::vector<std::string>& names) {
  versions::Arguments narrowed = arguments;
  const auto frame_of = [&](std::size_t input) -> versions::Frame& {
    return narrowed.frames[*narrowed.values[input].frames[0]];
  };
  for (std::size_t input = 0; input < names.size(); ++input) {
    const Scan& now = frame_of(input).scan;
    if (now.layers == last.inputs[input].layers) continue;
    const diff::Diff difference(last.inputs[input], now, {}, workspace_);
    const auto rows = difference.counts().inserted + difference.counts().deleted;
    if (rows == 0) continue;
    if (!has_columns(now.schema))
      return std::unexpected(formatted("'{}' changed, and lacks the columns of incremental_by", names[input]));
    if (is_most_of(rows, now) || rows > most_changed_rows)
      return std::unexpected(formatted("a large part of '{}' changed", names[input]));
    const auto [removed, added] = difference.exchange();
    for (const Scan& side : {diff::only_keys(removed, columns_), diff::only_keys(added, columns_)}) {
      for (store::ScanReader reader(side); const auto batch = reader.next();) groups_.emplace_back(side.schema, batch);
    }
  }
  for (std::size_t input = 0; input < names.size(); ++input) {
    const Scan now = frame_of(input).scan;
    if (!has_columns(now.schema)) continue;
    const auto hashes = hashes_in(now.schema);
    if (!hashes) return std::unexpected("the columns of incremental_by have other types in each input");
    const auto places = finder_.find(now, columns_, *hashes, store::Equality::value, workspace_);
    if (is_most_of(diff::count_of(places), now))
      return std::unexpected(formatted("the changed groups are a large part of '{}'", names[input]));
    frame_of(input) = {versions::write_rows(now, places, finder_, workspace_)};
  }
  return narrowed;
}

std::optional<diff::RowExchange> ChangedGroups::replace(const Scan& table, const Scan& result) const {
  const auto groups = table.schema == result.schema && !table.schema.empty() ? hashes_in(table.schema) : std::nullopt;
  if (!groups) return std::nullopt;
  const Scan keys = diff::only_keys(result, columns_);
  std::int64_t row = 0;
  for (store::ScanReader reader(keys); const auto batch = reader.next();) {
    for (const auto& hash : store::hash_rows(*batch, store::Equality::value)) {
      if (!std::ranges::binary_search(*groups, hash)) {
        fail(Code::invalid,
             "Row {} has {}, which is not among the groups that the function was given. With incremental_by, a result "
             "must keep the values of those columns",
             row + 1, diff::describe_key(keys, row));
      }
      ++row;
    }
  }
  const Scan before = versions::write_rows(
      table, finder_.find(table, columns_, *groups, store::Equality::value, workspace_), finder_, workspace_);
  return diff::cancel_out({before, result.has_deletions() ? diff::copy_rows(result, workspace_) : result}, workspace_);
}

}  // namespace tablecast::run
