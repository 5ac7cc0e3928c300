#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"
#include "cli/commands/all.h"
#include "cli/commands/invocation.h"
#include "cli/commands/row_stream.h"
#include "cli/exit.h"
#include "cli/files/pending_file.h"
#include "cli/output/terminal.h"

namespace tablecast::cli {
namespace {

constexpr std::int64_t default_length = 100;
constexpr Flag length{"--len", "N", "How many rows to show (default: 100)"};
constexpr Flag offset{"--offset", "N", "How many rows to skip"};
constexpr Flag sql{"--sql", "QUERY", "Show this SELECT instead, in which the table's name means that version"};
constexpr Flag file{"--file", "FILE", "Where to write it: a .parquet or .csv file"};

Route version_route(const Invocation& call, std::string_view part) {
  Target target = call.arguments.target();
  const auto version = std::exchange(target.version, std::nullopt);
  return (call.member("table", target) / part).with("version", version).with("at", call.arguments.find(flags::at));
}

void list(Invocation& call) {
  const Route route = (call.project() / "tables").with("collection", call.arguments.find_operand({flags::collection}));
  print_list(call.format, call.server.get(route), {"collection", "name", "versions", "rows", "writer", "updated"});
}

void schema(Invocation& call) {
  print_list(call.format, call.server.get(version_route(call, "schema")), {"name", "type"});
}

Json query_request(const Invocation& call, std::int64_t skipped, std::int64_t rows) {
  const Target target = call.arguments.target();
  return {{"query", call.arguments.get(sql)},
          {"collection", *target.collection},
          {"table", *target.name + "@" + target.version.value_or("HEAD")},
          {"offset", skipped},
          {"len", rows}};
}

void data(Invocation& call) {
  const auto wanted_rows = call.arguments.count(length).value_or(default_length);
  const auto skipped = call.arguments.count(offset).value_or(0);
  const Route route =
      version_route(call, "data").with("offset", std::to_string(skipped)).with("len", std::to_string(wanted_rows));
  const auto rows =
      call.arguments.has(sql) ? print_query(call, query_request(call, skipped, wanted_rows)) : print_rows(call, route);
  if (rows == wanted_rows && !call.arguments.has(length)) {
    print_note(formatted("Stopped at {} rows. For more, use --len or --offset", rows));
  }
}

void download(Invocation& call) {
  const Path target = call.arguments.get(file);
  const auto extension = to_lower(target.extension().string());
  if (extension != ".parquet" && extension != ".csv") {
    fail_usage("--file must end in .parquet or .csv, which sets the format");
  }
  const Route route = version_route(call, "download").with("format", extension.substr(1));
  PendingFile pending(target);
  call.server.stream(route, [&](std::string_view bytes) { pending.append(bytes); });
  pending.publish();
  const auto bytes = std::filesystem::file_size(target);
  print_outcome(call.format, {{"file", target.string()}, {"bytes", bytes}},
                formatted("Wrote {} ({} bytes)", target.string(), bytes));
}

void erase(Invocation& call) {
  const Target target = call.arguments.target();
  const Route route = call.member("table", target);
  call.delete_confirmed(route, formatted("table {}/{}", *target.collection, *target.name));
}

}  // namespace

Group table_commands() {
  using namespace flags;
  constexpr auto table = "COLLECTION/NAME";
  constexpr auto version = "COLLECTION/NAME[@VERSION]";
  Group group{
      "table",
      "Read tables and their versions",
      {
          {"list", "[COLLECTION]", "List the tables", "table list shop", {collection}, list},
          {"schema", version, "Show a version's columns", "table schema shop/orders", {collection, name, at}, schema},
          {"data",
           version,
           "Show a version's rows",
           "table data shop/orders@HEAD~1 --len 10",
           {collection, name, length, offset, sql, at},
           data},
          {"download",
           version,
           "Write a version to a file",
           "table download shop/orders --file orders.parquet",
           {collection, name, file, at},
           download},
          {"delete",
           table,
           "Delete a table and all its versions",
           "table delete shop/orders --confirm delete",
           {collection, name, confirm},
           erase},
      }};
  group.actions.insert_range(group.actions.end() - 1, table_history_actions());
  return group;
}

}  // namespace tablecast::cli
