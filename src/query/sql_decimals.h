// Where UNION, CASE or COALESCE must give decimals one type, DuckDB keeps every digit before the point, and silently
// rounds away those after it that do not fit in 38. So it turns 1.2345 into 1.23 to unite decimal(38,4) with
// decimal(38,2). Declared as decimal(36,2), the second column leaves room for the first.
#pragma once

#include <functional>
#include <vector>

#include "query/sql_input.h"
#include "query/sql_syntax.h"

namespace tablecast::query {

struct NarrowedType {
  ColumnType declared;
  ColumnType own;
};

// Narrows each decimal column that `query` may unite with another, as far as its values allow. It reads those columns.
// `go_on` is called often, and may throw.
std::vector<NarrowedType> make_room_for_scales(const SqlQuery& query, std::vector<SqlInput>& inputs,
                                               const std::function<void()>& go_on);

}  // namespace tablecast::query
