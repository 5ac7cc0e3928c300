#include "engine/definitions/registration.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/encoding.h"
#include "base/text.h"
#include "engine/definitions/dataset_record.h"
#include "engine/definitions/kept_state.h"
#include "engine/reading/sql_names.h"
#include "run/sql_file.h"
#include "workers/requirements.h"

namespace tablecast::engine {
namespace {

// Narrowed to the one function that was asked for.
InspectedCode inspect_source(Editor& editor, run::Runner& runner, ProjectKey project, const std::string& collection,
                             const FunctionSource& source) {
  auto code = inspect_code(runner, source.bundle, {source.file}, editor.shutdown_token());
  std::vector<std::string> names;
  names.reserve(code.functions.size());
  for (const auto& function : code.functions) names.push_back(function.name);
  std::erase_if(code.functions, [&](const workers::Declaration& function) { return function.name != source.entry; });
  if (code.functions.empty()) {
    fail(Code::invalid, "{}/{} has no publisher, transformer or subscriber named '{}'{}", source.bundle.folder,
         source.file, source.entry, suggestion(source.entry, names));
  }
  match_sql_inputs(code.functions.front(), collection, table_names(*editor.topology(), project));
  return code;
}

void check_free_name(const Topology& topology, ProjectKey project, const QualifiedName& name) {
  check_name("function", name.name);
  if (topology.find_function(project, name) != nullptr) {
    fail(Code::conflict, "The function '{}' already exists. To replace it, use: tablecast fn update", name.text());
  }
}

}  // namespace

InspectedCode inspect_code(run::Runner& runner, const CodeBundle& bundle, const std::vector<std::string>& files,
                           const std::stop_token& stop) {
  check_bundle(bundle);
  workers::refuse_credentials(bundle);
  std::vector<std::string> python_files;
  std::vector<workers::Declaration> sql_functions;
  for (const auto& file : files) {
    const auto path = bundle.folder + "/" + file;
    if (!bundle.files.contains(path)) fail(Code::invalid, "{} is not among the files sent", path);
    if (run::is_sql_file(file)) {
      sql_functions.push_back(run::declare_sql_file(runner.sql(), bundle.folder, file, bundle.files.at(path)));
    } else {
      python_files.push_back(file);
    }
  }
  InspectedCode code{.archive = to_archive(bundle)};
  code.hash = content_hash(code.archive);
  if (!python_files.empty()) {
    code.functions = runner.inspect(code.hash, code.archive, bundle.folder, python_files, stop);
  }
  code.functions.append_range(sql_functions);
  return code;
}

Definition parse_declaration(const workers::Declaration& declaration, std::string_view collection) {
  return at_place(formatted("{}: {}", declaration.place, declaration.name),
                  [&] { return parse_definition(JsonObject(declaration.definition), collection); });
}

void write_function(catalog::Catalog& catalog, const Collection& collection, FunctionKey function,
                    const InspectedCode& code, const workers::Declaration& declaration) {
  const Definition definition = parse_declaration(declaration, collection.name);
  catalog.definitions.add_archive(code.hash, code.archive);
  catalog.definitions.set_code(function, code.hash, to_text(declaration.definition));
  for (const auto& table : definition.outputs) catalog.definitions.add_table_if_missing(collection.key, table.name);
}

void register_function(Editor& editor, run::Runner& runner, ProjectKey project, const QualifiedName& name,
                       const FunctionSource& source) {
  const auto code = inspect_source(editor, runner, project, name.collection, source);
  editor.edit([&](const Topology& topology) {
    const Collection& collection = topology.collection(project, name.collection);
    check_free_name(topology, project, name);
    const auto function = editor.catalog().definitions.add_function(collection.key, name.name);
    write_function(editor.catalog(), collection, function, code, code.functions.front());
  });
}

UpdateResult update_function(Editor& editor, run::Runner& runner, ProjectKey project, const QualifiedName& name,
                             const FunctionUpdate& update) {
  std::set<FunctionKey> to_stop;
  const Function current = editor.topology()->function(project, name);
  refuse_if_built_in(current);
  if (update.reset_state) to_stop.insert(current.key);
  const auto code = update.source.transform(
      [&](const FunctionSource& source) { return inspect_source(editor, runner, project, name.collection, source); });
  auto& catalog = editor.catalog();
  UpdateResult result;
  const Edit edit = [&](const Topology& topology) {
    const FunctionKey function = topology.function(project, name).key;
    if (code && !update.reset_state) {
      result.warnings = check_kept_state(catalog, topology, topology.functions().at(function),
                                         parse_declaration(code->functions.front(), name.collection));
    }
    if (update.new_name && update.new_name != name.name) {
      check_free_name(topology, project, {name.collection, *update.new_name});
      catalog.definitions.rename(function, *update.new_name);
    }
    if (code)
      write_function(catalog, topology.collection(project, name.collection), function, *code, code->functions[0]);
    if (update.reset_state) catalog.states.reset(function);
  };
  result.plans = editor.edit(edit, std::move(to_stop));
  return result;
}

void delete_function(Editor& editor, const Function& function) {
  refuse_if_built_in(function);
  editor.edit([&](const Topology& /*topology*/) { editor.catalog().definitions.remove(function.key); });
}

std::vector<PlanKey> enable_function(Editor& editor, const Function& function, bool enabled) {
  refuse_if_built_in(function);
  return editor.edit(
      [&](const Topology& /*topology*/) { editor.catalog().definitions.set_enabled(function.key, enabled); });
}

}  // namespace tablecast::engine
