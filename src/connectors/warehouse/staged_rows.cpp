#include "connectors/warehouse/staged_rows.h"

#include "base/limits.h"
#include "db/frame_sink.h"
#include "value/value_text.h"

namespace tablecast::connect::warehouse {
namespace {

constexpr std::int64_t bytes_per_file = 100 * limits::mebibyte;

}  // namespace

Scan write_staged_rows(const Session& session, const Warehouse& warehouse, const Scan& frame, const sql::ColumnMap& map,
                       const std::optional<LastOps>& last) {
  Schema schema;
  for (const auto& column : map.columns) {
    auto type = at_place(formatted("Column '{}'", column.name), [&] { return warehouse.staged_type(column.type); });
    schema.push_back({formatted("c{}", schema.size()), std::move(type)});
  }
  if (last && last->has_removals) schema.push_back({std::string(removes_column), {TypeKind::boolean}});

  sql::TargetRows rows(frame, map, session.stop);
  sql::Row row;
  const std::function<sql::Value(std::size_t, sql::Arena&)> cell = [&](std::size_t i, sql::Arena& arena) -> sql::Value {
    if (i == row.size()) return rows.op() == sql::RowOp::remove;
    if (!row[i].as<sql::Bytes>() || schema[i].type.kind != TypeKind::string) return row[i];
    auto& text = arena.new_text();
    sql::append_text(text, row[i]);
    return sql::Text{text};
  };

  std::vector<DataFile> files;
  std::optional<sql::FrameSink> sink;
  const auto finish_file = [&] {
    if (sink) files.push_back(sink->finish().files().front());
    sink.reset();
  };
  while (!(row = rows.next()).empty()) {
    if (last && !last->counts[rows.number() - 1]) continue;
    if (!sink) sink.emplace(session).start(schema);
    sink->add(cell);
    if (sink->bytes() >= bytes_per_file) finish_file();
  }
  finish_file();
  return Scan::of_files(std::move(schema), std::move(files));
}

}  // namespace tablecast::connect::warehouse
