#include "engine/definitions/apply.h"

#include <algorithm>

#include "base/text.h"
#include "engine/definitions/kept_state.h"
#include "engine/definitions/registration.h"
#include "engine/reading/sql_names.h"

namespace tablecast::engine {
namespace {

struct WantedCollection {
  std::string name;
  std::optional<Connection> connection;
  std::optional<DatasetRecord> dataset;
  InspectedCode code;
};

void check_function_names(const std::vector<workers::Declaration>& functions) {
  for (const auto& function : functions) {
    at_place(function.place, [&] { check_name("function", function.name); });
    const auto& first = *std::ranges::find(functions, function.name, &workers::Declaration::name);
    if (&first != &function) {
      fail(Code::invalid, "{}: The function '{}' is already defined at {}", function.place, function.name, first.place);
    }
  }
}

std::vector<WantedCollection> inspect_folders(Editor& editor, run::Runner& runner,
                                              const std::vector<CollectionFolder>& folders,
                                              const DatasetRecords& datasets) {
  std::vector<WantedCollection> wanted;
  for (const auto& folder : folders) {
    WantedCollection collection{folder.name};
    if (folder.connection) collection.connection = prepare_connection(*folder.connection, editor.home());
    if (datasets.contains(folder.name)) collection.dataset = datasets.at(folder.name);
    if (!folder.files.empty())
      collection.code = inspect_code(runner, folder.bundle, folder.files, editor.shutdown_token());
    if (!collection.connection && !collection.dataset && collection.code.functions.empty()) continue;
    check_name("collection", folder.name);
    check_function_names(collection.code.functions);
    if (std::ranges::contains(wanted, folder.name, &WantedCollection::name)) {
      fail(Code::invalid, "The collection '{}' is given twice", folder.name);
    }
    wanted.push_back(std::move(collection));
  }
  return wanted;
}

// `tables` are those that stay, besides the wanted ones.
void match_sql_names(std::vector<WantedCollection>& wanted, std::vector<QualifiedName> tables) {
  for (const auto& collection : wanted) {
    for (const auto& function : collection.code.functions) {
      tables.append_range(parse_declaration(function, collection.name).outputs);
    }
    if (!collection.dataset) continue;
    for (const auto& schema : collection.dataset->schemas) tables.push_back({collection.name, schema});
  }
  for (auto& collection : wanted) {
    for (auto& function : collection.code.functions) match_sql_inputs(function, collection.name, tables);
  }
}

// One pass of the edit.
class Reconciliation {
 public:
  Reconciliation(catalog::Catalog& catalog, const Topology& topology, ProjectKey project, bool prunes)
      : catalog_(catalog), topology_(topology), project_(project), prunes_(prunes) {}

  void put(const WantedCollection& wanted) {
    Collection collection = put_collection(wanted.name);
    if (wanted.dataset) {
      put_dataset(collection, *wanted.dataset);
    } else if (prunes_ && is_dataset(collection)) {
      catalog_.connections.clear(collection.key);  // Its function goes with all that is not wanted.
      collection = {collection.key, project_, collection.name};
    }
    if (wanted.connection) put_connection(collection, *wanted.connection);
    for (const auto& declaration : wanted.code.functions) put_function(collection, wanted, declaration);
  }

  // After the collections.
  void put(const ProjectSpec& spec) {
    const Project& project = *std::ranges::find(topology_.projects(), project_, &Project::key);
    bool has_changed = spec != project.spec;
    for (const auto& [name, keep] : spec.keep_by_collection) {
      const auto* existing = topology_.find_collection(project_, name);
      // With a mistyped name, its tables would get the project's retention.
      if (!collections_.contains(name) && (existing == nullptr || prunes_)) {
        fail(Code::invalid, "tablecast.yaml: There is no collection '{}'{}", name,
             suggestion(name, {collections_.begin(), collections_.end()}));
      }
      if (existing == nullptr || existing->keep == keep_inherited) continue;
      catalog_.definitions.set_keep(existing->key, std::string(keep_inherited));
      has_changed = true;
    }
    if (!has_changed) return;
    catalog_.definitions.set_spec(project_, spec);
    result.changes.push_back({"update", "project", project.name});
  }

  // A folder cannot say that a function was renamed. It only has one more, and one less.
  void refuse_renames() const {
    for (const auto& [key, function] : topology_.functions()) {
      if (function.project != project_ || functions_.contains(function.name)) continue;
      for (const auto& added : added_) refuse_if_renamed(catalog_, topology_, function, added, prunes_);
    }
  }

  void prune() {
    for (const auto& [key, function] : topology_.functions()) {
      if (function.project != project_ || functions_.contains(function.name)) continue;
      catalog_.definitions.remove(key);
      result.changes.push_back(function.definition->kind == FunctionKind::dataset
                                   ? Change{"delete", "dataset", function.name.collection}
                                   : Change{"delete", "function", function.name.text()});
    }
    for (const auto& [key, table] : topology_.tables()) {
      if (table.project != project_ || tables_.contains(table.name)) continue;
      catalog_.definitions.remove(key);
      result.changes.push_back({"delete", "table", table.name.text()});
    }
    for (const auto& collection : topology_.collections()) {
      if (collection.project != project_ || collections_.contains(collection.name)) continue;
      catalog_.definitions.remove(collection.key);
      result.changes.push_back({"delete", "collection", collection.name});
    }
  }

  ApplyResult result;

 private:
  Collection put_collection(const std::string& name) {
    collections_.insert(name);
    if (const auto* existing = topology_.find_collection(project_, name)) return *existing;
    result.changes.push_back({"create", "collection", name});
    return {catalog_.definitions.add_collection(project_, name, ""), project_, name};
  }

  void put_dataset(const Collection& collection, const DatasetRecord& record) {
    functions_.insert({collection.name, std::string(dataset_function_name)});
    for (const auto& schema : record.schemas) tables_.insert({collection.name, schema});
    if (!write_dataset(catalog_, topology_, collection, record)) return;
    result.changes.push_back({is_dataset(collection) ? "update" : "create", "dataset", collection.name});
  }

  void put_connection(const Collection& collection, const Connection& connection) {
    refuse_connection_if_dataset(collection);
    if (collection.connection && catalog_.connections.equals(*collection.connection, connection)) return;
    catalog_.connections.set(collection.key, connection);
    result.changes.push_back({collection.connection ? "update" : "create", "connection", collection.name});
  }

  void put_function(const Collection& collection, const WantedCollection& wanted,
                    const workers::Declaration& declaration) {
    const InspectedCode& code = wanted.code;
    const QualifiedName name{collection.name, declaration.name};
    const Function* existing = topology_.find_function(project_, name);
    const Definition definition = parse_declaration(declaration, collection.name);
    functions_.insert(name);
    tables_.insert_range(definition.outputs);
    if (definition.kind == FunctionKind::publisher && (existing == nullptr || existing->enabled)) {
      result.publishers.push_back(name);
    }
    if (existing != nullptr && existing->code == code.hash && existing->definition->entry == definition.entry &&
        existing->definition->file == definition.file && existing->definition->inputs == definition.inputs) {
      return;
    }
    if (existing != nullptr) {
      result.warnings.append_range(check_kept_state(catalog_, topology_, *existing, definition));
    } else {
      added_.push_back({name, definition, wanted.connection});
    }
    const auto key = existing != nullptr ? existing->key : catalog_.definitions.add_function(collection.key, name.name);
    write_function(catalog_, collection, key, code, declaration);
    result.changes.push_back({existing != nullptr ? "update" : "create", "function", name.text()});
  }

  catalog::Catalog& catalog_;
  const Topology& topology_;
  ProjectKey project_;
  bool prunes_;
  std::set<std::string> collections_;
  std::set<QualifiedName> functions_;
  std::set<QualifiedName> tables_;
  std::vector<NewFunction> added_;
};

}  // namespace

Edit folder_edit(Editor& editor, run::Runner& runner, ProjectKey project, const ApplyRequest& request,
                 const DatasetRecords& datasets, ApplyResult& result) {
  auto wanted = inspect_folders(editor, runner, request.collections, datasets);
  match_sql_names(wanted, request.prune ? std::vector<QualifiedName>{} : table_names(*editor.topology(), project));
  return [&editor, &result, project, prunes = request.prune, spec = request.spec,
          wanted = std::move(wanted)](const Topology& topology) {
    Reconciliation pass(editor.catalog(), topology, project, prunes);
    for (const auto& collection : wanted) pass.put(collection);
    if (spec || prunes) pass.put(spec.value_or(ProjectSpec()));
    pass.refuse_renames();
    if (prunes) pass.prune();
    result = std::move(pass.result);
  };
}

}  // namespace tablecast::engine
