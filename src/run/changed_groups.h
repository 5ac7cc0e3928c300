// For `incremental_by`: the groups of rows in which a function's inputs have changed since its last run. The function
// is given those alone, and its results take their place in its tables.
#pragma once

#include <expected>
#include <optional>
#include <string>
#include <vector>

#include "run/outputs.h"

namespace tablecast::run {

class ChangedGroups {
 public:
  // `columns` say which group a row is in.
  ChangedGroups(versions::Keys columns, diff::RowFinder& finder, const diff::Workspace& workspace)
      : columns_(std::move(columns)), finder_(finder), workspace_(workspace) {}

  // Throws `invalid` if no input has the columns.
  void check_inputs(const versions::Arguments& arguments) const;
  // Throws `invalid` if a result with these columns could not be kept up to date.
  void check_result(const Schema& schema) const;

  // The arguments with only the changed groups, or why the function must run on everything.
  std::expected<versions::Arguments, std::string> narrow(const versions::Arguments& arguments, const LastRun& last,
                                                         const std::vector<std::string>& names);
  bool is_empty() const { return groups_.empty(); }

  // What puts `result` in the place of the groups in `table`. Nothing if their columns differ. Throws `invalid` for a
  // row of another group.
  std::optional<diff::RowExchange> replace(const Scan& table, const Scan& result) const;

 private:
  bool has_columns(const Schema& schema) const;
  // Sorted. Nothing if the types of `schema` cannot hold them.
  std::optional<std::vector<store::Hash>> hashes_in(const Schema& schema) const;

  const versions::Keys columns_;
  diff::RowFinder& finder_;
  const diff::Workspace& workspace_;
  std::vector<std::pair<Schema, store::Batch>> groups_;  // A row for each changed row.
};

}  // namespace tablecast::run
