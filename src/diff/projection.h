// Old rows seen through a newer schema, so that versions with different columns can be compared.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "diff/workspace.h"
#include "model/scan.h"
#include "store/parquet/batch.h"

namespace tablecast::diff {

enum class Likeness {
  value,     // The text "1.50" is the number 1.5. "007" is not 7, as it may be a code.
  spelling,  // It must also convert back to itself, so two values never become one. Keys need this.
};

// Null for each value that has no like in `to`.
std::shared_ptr<arrow::Array> convert_values(const std::shared_ptr<arrow::Array>& column, const ColumnType& from,
                                             const ColumnType& to, Likeness likeness);

// Columns match by name, and a new one is null. Where a type changed, each value is converted, or else is lost: null
// too.
class Projection {
 public:
  // Reads `old` only if some type changed. No two values of one of the `keys` become the same.
  Projection(const Scan& old, Schema schema, const Workspace& workspace, const std::vector<std::string>& keys = {});

  store::Batch apply(const store::Batch& batch) const;
  // The rows of `batch` that lost a value of `column` in becoming `applied`.
  static std::vector<std::int64_t> rows_that_lost(const std::string& column, const store::Batch& batch,
                                                  const store::Batch& applied);
  // All of `old`, in one new file in the scratch folder.
  Scan write(const Scan& old, const Workspace& workspace) const;
  // Those that lose any value.
  const std::vector<std::string>& lost_columns() const { return lost_; }

 private:
  struct Source {
    int position;  // In the old schema.
    ColumnType type;
    Likeness likeness;
  };

  Schema schema_;
  bool changes_nothing_;
  std::vector<std::optional<Source>> sources_;  // For each column.
  std::vector<std::string> lost_;
};

}  // namespace tablecast::diff
