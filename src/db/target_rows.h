// Reads a frame's rows for writing to a database table: in the table's columns, and converted to their types.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <vector>

#include "db/destination_options.h"
#include "db/frame_rows.h"
#include "db/sql_type.h"

namespace tablecast::db {

// Which of a frame's columns goes into which of a table's.
struct ColumnMap {
  std::vector<SqlColumn> columns;
  std::vector<std::size_t> sources;  // Beside `columns`: the position of each in the frame.
  std::vector<std::size_t> keys;     // Positions in `columns`.
  std::optional<std::size_t> op_source;
};

enum class RowOp { write, remove, truncate };

// Streams a frame's rows as a table will hold them. A value that would not arrive exactly throws `invalid`, naming its
// column and row.
class TargetRows {
 public:
  // Told of a value that does not fit the nth column. True if it has changed the column's type, to try again.
  using Widener = std::function<bool(std::size_t column, const Value& value)>;

  // `map` must outlive this.
  TargetRows(const Scan& scan, const ColumnMap& map, std::stop_token stop, Widener widen = {});

  // Empty at the end. What the row's op does not need is null.
  Row next();
  RowOp op() const { return op_; }
  std::int64_t number() const { return frame_.number(); }
  // Reads to the end, only to check.
  void drain();

 private:
  RowOp read_op(const Value& value) const;
  Value fitted(std::size_t column, const Value& value);

  FrameRows frame_;
  const ColumnMap& map_;
  Widener widen_;
  std::vector<Value> row_;
  RowOp op_ = RowOp::write;
};

}  // namespace tablecast::db
