#include "run/sql_function.h"

#include <algorithm>

#include "base/ids.h"
#include "base/text.h"
#include "run/sql_file.h"
#include "run/sql_inputs.h"

namespace tablecast::run {
namespace {

// With no columns if the table has no version that has any.
sql::SqlInput read_input(catalog::Versions& versions, const Job& job, const versions::Arguments& arguments,
                         std::size_t index) {
  std::vector<Scan> frames;
  for (const auto frame : arguments.values[index].frames) {
    if (frame) frames.push_back(arguments.frames[*frame].scan);
  }
  if (frames.empty()) {
    const auto [table, position] = job.inputs[index];
    const auto newest = versions.find(table, versions.head(table, position));
    if (newest) frames.push_back({.schema = versions.scan(newest->key).schema});
  }
  return join_frames(job.definition->written_inputs[index], std::move(frames));
}

// The columns that the query's own table is about to get, for its first run. A `*` stands for those of `other`.
Schema expected_columns(const sql::SqlQuery& query, const Schema& other) {
  Schema columns;
  const auto add = [&](const Column& column) {
    const auto is_same = [&](const Column& known) { return to_lower(known.name) == to_lower(column.name); };
    if (std::ranges::none_of(columns, is_same)) columns.push_back(column);
  };
  for (const auto& name : query.columns) {
    if (name) add({*name});
    if (!name) std::ranges::for_each(other, add);
  }
  return columns;
}

// Registration may have mended the case of the names.
std::size_t input_named(const Definition& definition, const sql::TableUse& use) {
  const auto wanted = parse_reference(use.reference(), definition.outputs.front().collection);
  const auto found = std::ranges::find_if(definition.inputs, [&](const TableReference& input) {
    return input.selector == wanted.selector && to_lower(input.table.text()) == to_lower(wanted.table.text());
  });
  if (found == definition.inputs.end()) fail(Code::internal, "'{}' is not an input of the function", use.reference());
  return found - definition.inputs.begin();
}

}  // namespace

std::optional<workers::Reply> run_sql_function(sql::SqlEngine& sql, catalog::Versions& versions, const Job& job,
                                               const workers::Call& call, RunLog& log, const std::stop_token& stop) {
  const Definition& definition = call.definition;
  const auto query = parse_sql_file(sql, definition.folder, definition.file,
                                    read_file(call.root / definition.folder / definition.file));
  std::vector<sql::SqlInput> inputs;
  Schema first_known;
  for (const auto& use : query.tables) {
    inputs.push_back(at_place(query.place(use.line),
                              [&] { return read_input(versions, job, call.arguments, input_named(definition, use)); }));
    if (first_known.empty()) first_known = inputs.back().schema;
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].schema.empty()) continue;
    const QualifiedName& table = definition.inputs[input_named(definition, query.tables[i])].table;
    if (table == definition.outputs.front()) inputs[i].schema = expected_columns(query, first_known);
    if (inputs[i].schema.empty()) {
      log.append(formatted("Nothing was committed: '{}' has no version with columns yet\n", table.text()));
      return std::nullopt;
    }
  }
  const Path path = call.folder / (random_id() + ".parquet");
  log.enter(RunPhase::computing);
  sql::SqlCall running(sql, {query, std::move(inputs), to_file_uri(path)},
                       {stop, definition.timeout_seconds.value_or(sql.settings().seconds)});
  running.next();
  log.note_memory(running.peak_memory_bytes());
  return workers::Reply{{std::vector<versions::Part>{path}}, call.attributes};
}

}  // namespace tablecast::run
