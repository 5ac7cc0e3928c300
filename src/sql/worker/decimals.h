// Declares a query's decimal columns no wider than their values need, so that DuckDB rounds none of them.
//
// Where UNION, CASE or COALESCE must give decimals one type, DuckDB keeps every digit before the point, and silently
// rounds away those after it that do not fit in 38. So it turns 1.2345 into 1.23 to unite decimal(38,4) with
// decimal(38,2). Declared as decimal(36,2), the second column leaves room for the first.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "sql/protocol.h"

namespace tablecast::sql {

class DecimalRoom {
 public:
  // The inputs, with each decimal column that `query` may unite with another narrowed as far as its values allow.
  // Nothing if none is. It reads those columns, of each file once.
  std::optional<std::vector<SqlInput>> make(const SqlQuery& query, const std::vector<SqlInput>& given);

 private:
  bool holds_every_value(const Column& column, const std::vector<Scan>& parts);
  void refuse_rounding(const std::vector<SqlInput>& inputs, const SqlInput& input, const Column& wide);

  std::map<std::string, bool> known_;  // Whether a type holds a column of a file.
};

}  // namespace tablecast::sql
