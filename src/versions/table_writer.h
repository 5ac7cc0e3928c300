// Makes a table's next version from what a run gives: all its rows, more rows, rows by key, or changes. But for the
// first, each costs what it holds and not what the table does.
#pragma once

#include <optional>
#include <string>
#include <variant>

#include "diff/row_finder.h"
#include "versions/version_store.h"

namespace tablecast::versions {

// All the rows that a table is to have; or the very rows to take out of its last version, and those to put in.
using TableUpdate = std::variant<ResultFrame, diff::RowExchange>;

ResultFrame as_frame(Scan rows);

class TableWriter {
 public:
  // `keys` are those that the next version is to have.
  TableWriter(const VersionStore& store, diff::RowFinder& finder, const diff::Workspace& workspace,
              std::optional<VersionKey> previous, Keys keys)
      : store_(store), finder_(finder), workspace_(workspace), previous_(previous), keys_(std::move(keys)) {}

  // With no previous version, changes apply to these rows, which are in new files and have no deletions.
  void start_from(Scan rows) { start_ = std::move(rows); }
  // The table then takes the columns of the new rows. Its old rows have null in those that they lack.
  void allow_other_columns() { may_change_columns_ = true; }
  // Throws `invalid`, naming the row or the column, for rows that do not fit the table.
  TableUpdate resolve(ResultFrame frame, const Usage& usage);

  // Throws `invalid` unless the keys will be unique and not null.
  void check_keys(const TableUpdate& update) const;
  bool keeps_keys(const TableUpdate& update) const;  // Whether that would pass.
  // The same update as an exchange. Nothing if there is no earlier version with the same columns.
  std::optional<diff::RowExchange> as_exchange(const TableUpdate& update) const;
  // The exchange, if that is worth storing in place of a whole frame whose order does not matter.
  TableUpdate shrunk(TableUpdate update) const;

  // Its new files are still in the scratch folder.
  catalog::NewVersion version(const TableUpdate& update) const;
  // The rows that it will have.
  Scan rows_after(const TableUpdate& update) const;

 private:
  Scan rows_before() const;
  Scan fit(Scan& table, Scan rows) const;
  TableUpdate append(Scan rows) const;
  TableUpdate change_by_key(Scan removed, Scan added, const std::vector<bool>& is_added, bool starts_empty);
  TableUpdate apply_changes(Scan changes, const std::string& op_column);

  const VersionStore& store_;
  diff::RowFinder& finder_;
  const diff::Workspace& workspace_;
  const std::optional<VersionKey> previous_;
  const Keys keys_;
  Scan start_;
  bool may_change_columns_ = false;
  bool are_keys_checked_ = false;
};

// The rows at `places` of `scan`, in a new file.
Scan write_rows(const Scan& scan, const diff::RowPlaces& places, diff::RowFinder& finder,
                const diff::Workspace& workspace);

}  // namespace tablecast::versions
