#include "dataset/location/logged_objects.h"

#include <algorithm>

#include "base/text.h"
#include "dataset/location/location.h"
#include "dataset/schema/object_value.h"
#include "db/frame_rows.h"
#include "db/frame_sink.h"
#include "value/value_text.h"

namespace tablecast::dataset {

using namespace connect::sql;

LoggedObjects::LoggedObjects(const ObjectSchema& schema, const Schema& logged)
    : schema_(schema), fields_(schema.fields()) {
  for (const auto& field : fields_) {
    const auto column = std::ranges::find(logged, field.name, &Column::name);
    columns_.push_back(column == logged.end() ? std::nullopt : std::optional<std::size_t>(column - logged.begin()));
  }
}

Row LoggedObjects::object(Row logged, std::vector<Value>& values) {
  if (logged.empty()) return {};
  values.assign(fields_.size(), {});
  try {
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (const auto column = columns_[i]) values[i] = loaded_value(fields_[i], logged[*column], arena_);
    }
    if (values.front().is_null()) fail(Code::invalid, "it has no id");
  } catch (const Error& error) {
    // It stays in the log, whatever is done to the row.
    fail(Code::diverged, "Row {} of table {} must be mended by SQL: {}", shown(values.front()), schema_.name,
         error.what());
  }
  return values;
}

connect::Change LoggedObjects::change(connect::Change logged) {
  arena_.clear();
  logged.before = object(logged.before, before_);
  logged.after = object(logged.after, after_);
  logged.transaction = made_by_unknown;
  return logged;
}

Scan LoggedObjects::scan(const Scan& logged, const connect::Session& session) {
  FrameSink objects(session);
  objects.start(schema_.columns());
  FrameRows reader(logged, session.stop);
  for (Row row; !(row = reader.next()).empty();) {
    arena_.clear();
    row = object(row, after_);
    objects.add([row](std::size_t column, Arena& /*arena*/) { return row[column]; });
  }
  remove_files(logged);
  return objects.finish();
}

void remove_files(const Scan& scan) {
  for (const auto& file : scan.files()) std::filesystem::remove(from_file_uri(file.uri));
}

}  // namespace tablecast::dataset
