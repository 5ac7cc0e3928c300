// Where UNION, CASE or COALESCE must give decimals one type, DuckDB keeps every digit before the point, and silently
// rounds away those after it that do not fit in 38. So it turns 1.2345 into 1.23 to unite decimal(38,4) with
// decimal(38,2). Declared as decimal(36,2), the second column leaves room for the first.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "sql/sql_input.h"
#include "sql/sql_syntax.h"

namespace tablecast::sql {

// The inputs, with each decimal column that `query` may unite with another narrowed as far as its values allow. Nothing
// if none is. It reads those columns.
// `go_on` is called often, and may throw.
std::optional<std::vector<SqlInput>> make_room_for_scales(const SqlQuery& query, const std::vector<SqlInput>& given,
                                                          const std::function<void()>& go_on);

}  // namespace tablecast::sql
