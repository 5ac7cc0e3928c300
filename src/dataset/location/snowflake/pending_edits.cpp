#include "dataset/location/snowflake/pending_edits.h"

#include "base/encoding.h"
#include "base/text.h"
#include "dataset/location/snowflake/packed_sql.h"
#include "db/snowflake/syntax.h"
#include "db/snowflake/types.h"
#include "value/value_text.h"

namespace tablecast::dataset::snowflake {

using namespace connect::snowflake;

bool PendingEdits::see(std::string_view id, std::string_view packed) {
  return seen_.emplace(id, content_hash(packed)).second;
}

void PendingEdits::set(std::string_view id, connect::sql::Row object) { objects_[std::string(id)] = OwnedRow(object); }

std::optional<Step> PendingEdits::step(const ObjectTable& table) const {
  std::vector<std::string> rows;
  for (const auto& [id, kept] : objects_) {
    const auto object = kept.row();
    const auto seen = seen_.find(id);
    if (seen == seen_.end() && object.empty()) continue;
    auto row = formatted("('{}', {}, {}", seen == seen_.end() ? "" : seen->second, object.empty(), text_literal(id));
    for (std::size_t field = 1; field < table.fields.size(); ++field) {
      const bool is_null = object.empty() || object[field].is_null();
      std::string text;
      if (!is_null) connect::sql::append_text(text, object[field]);
      row += ", " + (is_null ? "CAST(NULL AS VARCHAR)" : text_literal(text));
    }
    rows.push_back(row + ")");
  }
  if (rows.empty()) return std::nullopt;

  std::vector<std::string> names;
  std::vector<std::string> values;
  std::vector<std::string> assignments;
  for (std::size_t field = 0; field < table.fields.size(); ++field) {
    names.push_back(formatted("v{}", field));
    values.push_back(from_text("s." + names.back(), table.columns[field].type));
    if (field > 0) assignments.push_back(formatted("{} = {}", table.quoted_columns[field], values.back()));
  }
  const auto is_as_seen = formatted("SHA2({}, 256) = s.seen", packed_sql(table, "t."));
  return Step{formatted("MERGE INTO {0} AS t USING (SELECT * FROM (VALUES {1}) AS given (seen, removes, {2})) AS s "
                        "ON t.id = s.v0 WHEN MATCHED AND s.removes AND {3} THEN DELETE "
                        "WHEN MATCHED AND {3} THEN UPDATE SET {4} "
                        "WHEN NOT MATCHED AND s.seen = '' THEN INSERT ({5}) VALUES ({6})",
                        table.quoted_name, join(rows, ", "), join(names, ", "), is_as_seen, join(assignments, ", "),
                        join(table.quoted_columns, ", "), join(values, ", ")),
              formatted("= {}", rows.size())};
}

}  // namespace tablecast::dataset::snowflake
