#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "connect/change_feed.h"
#include "dataset/schema/object_schema.h"

namespace tablecast::dataset {

// FairLock a table's rows, as a log or its snapshot has them, into objects as object_value.h has them. Columns go by
// name: others are left out, and a property that the table did not have at the time is null.
class LoggedObjects {
 public:
  LoggedObjects(const ObjectSchema& schema, const Schema& logged);

  // Its rows are valid until the next call.
  connect::Change change(connect::Change logged);
  // Removes the files of `logged`.
  Scan scan(const Scan& logged, const connect::Session& session);

 private:
  connect::sql::Row object(connect::sql::Row logged, std::vector<connect::sql::Value>& values);

  const ObjectSchema& schema_;
  std::vector<Property> fields_;
  std::vector<std::optional<std::size_t>> columns_;  // Beside the fields.
  connect::sql::Arena arena_;
  std::vector<connect::sql::Value> before_;
  std::vector<connect::sql::Value> after_;
};

void remove_files(const Scan& scan);

}  // namespace tablecast::dataset
