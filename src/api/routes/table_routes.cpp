#include <algorithm>

#include <nlohmann/json.hpp>

#include "api/routes/routes.h"
#include "engine/definitions/namespaces.h"
#include "engine/reading/table_reading.h"

namespace tablecast::api {
namespace {

// As the catalog has it. Its files are not touched.
Scan stored_scan_of(const Scope& scope) {
  auto& versions = scope.engine.catalog().versions;
  const auto selector = scope.request.parameter("version").value_or("HEAD");
  const auto at = scope.request.parameter("at").transform(parse_moment);
  return versions.scan(engine::one_version(versions, scope.table(), selector, at).key);
}

Scan scan_of(const Scope& scope) { return scope.engine.store().open(stored_scan_of(scope)); }

Json table_json(engine::Engine& engine, const engine::Topology& topology, const engine::Table& table) {
  auto& versions = engine.catalog().versions;
  const auto head = versions.find(table.key, versions.head(table.key));
  return {{"collection", table.name.collection},
          {"name", table.name.name},
          {"writer", table.writer ? Json(topology.functions().at(*table.writer).name.text()) : Json()},
          {"versions", versions.count(table.key)},
          {"rows", head ? Json(head->rows) : Json()},
          {"updated", head ? Json(format_timestamp(head->created)) : Json()},
          {"keep", table.keep}};
}

Response list_tables(const Scope& scope) {
  std::vector<const engine::Table*> tables;
  for (const auto& [key, table] : scope.topology->tables()) {
    if (scope.lists(table.project, table.name)) tables.push_back(&table);
  }
  std::ranges::sort(tables, {}, &engine::Table::name);
  Json list = Json::array();
  for (const auto* table : tables) list.push_back(table_json(scope.engine, *scope.topology, *table));
  return list;
}

Response update_table(const Scope& scope) {
  engine::set_retention(scope.engine, scope.project, scope.name(),
                        JsonObject(scope.request.json({"keep"})).text("keep"));
  const auto topology = scope.engine.topology();
  return table_json(scope.engine, *topology, topology->table(scope.project, scope.name()));
}

Response get_schema(const Scope& scope) { return schema_json(stored_scan_of(scope).schema); }

Response get_data(const Scope& scope) {
  constexpr std::int64_t default_length = 100;
  const Scan scan = scan_of(scope);
  return {"application/jsonl", to_text(schema_json(scan.schema)) + "\n",
          engine::rows_as_json_lines(scan, scope.request.count("offset").value_or(0),
                                     scope.request.count("len").value_or(default_length))};
}

Response download(const Scope& scope) {
  const auto format = scope.request.parameter("format").value_or("parquet");
  if (format == "csv") return {"text/csv; charset=utf-8", "", engine::rows_as_csv(scan_of(scope))};
  if (format != "parquet") fail(Code::invalid, "'format' must be parquet or csv, not '{}'", format);
  return {"application/vnd.apache.parquet", "", engine::rows_as_parquet(scan_of(scope), scope.engine.home())};
}

Response delete_table(const Scope& scope) {
  engine::delete_table(scope.engine, scope.project, scope.name());
  return Json::object();
}

}  // namespace

Json schema_json(const Schema& schema) {
  Json columns = Json::array();
  for (const auto& column : schema) columns.push_back({{"name", column.name}, {"type", to_string(column.type)}});
  return columns;
}

void add_table_routes(Router& router, engine::Engine& engine) {
  const auto add = [&](std::string_view method, std::string_view suffix, Access access,
                       Response (*handler)(const Scope&)) {
    add_project_route(router, engine, formatted("{} /collections/{{collection}}/tables/{{name}}{}", method, suffix),
                      access, handler);
  };
  add_project_route(router, engine, "GET /tables?collection", Access::read, list_tables);
  add("GET", "/schema?version&at", Access::read, get_schema);
  add("GET", "/data?version&at&offset&len", Access::read, get_data);
  add("GET", "/download?version&at&format", Access::read, download);
  add("PATCH", "", Access::develop, update_table);
  add("DELETE", "", Access::develop, delete_table);
}

}  // namespace tablecast::api
