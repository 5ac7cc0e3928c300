#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "dataset/schema/object_schema.h"
#include "db/sql_type.h"
#include "db/table_name.h"

namespace tablecast::dataset {

// A schema's table in a location. Its primary key is `id`.
struct ObjectTable {
  std::size_t slot = 0;  // The schema's position.
  connect::sql::TableName name;
  std::vector<Property> fields;
  std::vector<connect::sql::SqlColumn> columns;  // Beside `fields`. Text has a collation that compares bytes.
  std::string quoted_name;
  std::vector<std::string> quoted_columns;

  // A field's value (see object_value.h) as SqlSession::load takes it for that column.
  connect::sql::Value stored(std::size_t field, const connect::sql::Value& value) const {
    if (const auto* moment = value.as<connect::sql::Moment>()) {
      return connect::sql::Moment{moment->ticks, columns[field].type.zoned};
    }
    if (const auto* flag = value.as<bool>(); flag && columns[field].type.family != connect::sql::Family::boolean) {
      return connect::sql::Integer{*flag ? 1 : 0};
    }
    return value;
  }
};

// The row is valid during the call, which must not use the connection that is reading it.
using RowVisitor = std::function<void(connect::sql::Row)>;

}  // namespace tablecast::dataset
