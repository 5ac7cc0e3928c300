#include "engine/upkeep/erase.h"

#include <algorithm>
#include <ranges>

#include <nlohmann/json.hpp>

#include "base/retry.h"
#include "catalog/clones.h"
#include "catalog/failures.h"
#include "catalog/reclaim.h"
#include "checks/conditions.h"
#include "diff/pick_rows.h"
#include "engine/reading/table_reading.h"
#include "engine/upkeep/erase_reach.h"
#include "versions/file_eraser.h"
#include "versions/version_store.h"

namespace tablecast::engine {
namespace {

namespace slots = catalog::base_slots;

class Erase {
 public:
  Erase(const EraseParts& parts, const EraseRequest& request) : parts_(parts), request_(request) {
    const auto topology = parts.editor.topology();
    const auto parsed = at_place("The condition", [&] {
      return checks::parse_condition(parts.sql, request.condition, topology->project(request.project).spec.variables);
    });
    // A row is in many files, and must get the same verdict in each.
    if (parsed.kind == Check::Kind::table || parsed.has_window || !parsed.is_repeatable) {
      fail(Code::invalid,
           "The condition must be about one row, with no aggregate or window, and nothing such as now() or random()");
    }
    // A check finds the rows for which its condition is not true.
    condition_.condition = formatted("(\n{}\n) IS NOT TRUE", parsed.sql);
    if (!parsed.reads.empty()) condition_.kind = Check::Kind::window;
    for (const auto& read : parsed.reads) {
      if (!read.contains('/'))
        fail(Code::invalid, "The condition must name a table with its collection, as in {}.{}",
             request.tables.front().collection, read);
      const Table& table = topology->table(request.project, parse_table_name(read, ""));
      read_[table.name] = store_.open(one_version(catalog_.versions, table, "HEAD").key);
    }
  }

  EraseReport run() {
    survey(*parts_.editor.topology());
    if (request_.is_dry_run) return report(*parts_.editor.topology(), eraser_.finish());
    EraseReport result;
    parts_.editor.rewrite([this](const Topology& topology) { return functions_to_stop(topology); },
                          [&] {
                            const auto topology = parts_.editor.topology();
                            survey(*topology);
                            const auto files = eraser_.finish();
                            result = report(*topology, files);
                            clear_messages(*topology);
                            record(*topology, files);
                          });
    return result;
  }

 private:
  void find_tables(const Topology& topology) {
    tables_.clear();
    for (const auto& name : request_.tables) {
      for (const auto& [key, project] :
           catalog::Clones(catalog_.database).with_copies(topology.table(request_.project, name).key)) {
        projects_.insert(project);
        if (!topology.tables().contains(key)) continue;
        tables_.insert(key);
        tables_.insert_range(copies_of(topology, topology.tables().at(key)));
      }
    }
    for (const auto& name : request_.tables) refuse_lone_copy(topology, topology.table(request_.project, name));
  }

  // Its writer keeps the rows of both tables as one, and makes both from that.
  void refuse_lone_copy(const Topology& topology, const Table& table) const {
    if (!table.writer) return;
    for (const auto output : topology.graph().node(*table.writer).outputs) {
      const Table& checked = topology.tables().at(output);
      if (tables_.contains(output) || !std::ranges::contains(copies_of(topology, checked), table.key)) continue;
      fail(Code::invalid,
           "Nothing was erased. '{}' gets its rows from the checks of '{}'. Name that table, which covers both",
           table.name.text(), checked.name.text());
    }
  }

  void find_relatives(const Topology& topology) {
    if (topology.project(request_.project).kind == ProjectKind::plain) return;
    for (const auto& [key, table] : topology.tables()) {
      if (table.project == request_.project) continue;
      const std::vector family(std::from_range, catalog::Clones(catalog_.database).with_copies(key) | std::views::keys);
      if (any_in(family, tables_)) reach_.relatives.insert_range(family);
    }
  }

  void find_past_users(const Topology& topology) {
    for (const auto& [version, table] : targets_) {
      if (!traced_.insert(version).second) continue;
      auto runs = catalog_.lineage.readers(version);
      runs.push_back(catalog_.lineage.maker(version));
      for (auto& run : runs) user_names_.emplace(topology.tables().at(table).project, std::move(run.function));
    }
    for (const auto& [key, function] : topology.functions()) {
      if (user_names_.contains({function.project, function.name.text()})) reach_.past_users.insert(key);
    }
  }

  // Any function that writes may be building on a layer of these tables, however far downstream it is.
  std::set<FunctionKey> functions_to_stop(const Topology& topology) {
    find_tables(topology);
    std::set<FunctionKey> functions;
    for (const auto& [key, function] : topology.functions()) {
      const auto& node = topology.graph().node(key);
      if (projects_.contains(function.project) && (!node.outputs.empty() || reach_.touches(topology, key)))
        functions.insert(key);
    }
    return functions;
  }

  checks::Conditions conditions(const Table& table) const {
    return {parts_.sql,
            {workspace_.stop, static_cast<double>(parts_.sql.settings().seconds)},
            workspace_,
            table.name,
            read_};
  }

  // Why the condition does not fit the columns, if so.
  std::optional<Error> misfit(const Table& table, const Schema& schema) {
    const auto [known, is_new] = misfits_.try_emplace(table.name.text() + to_text(to_json(schema)));
    try {
      if (is_new && !schema.empty()) conditions(table).count({.schema = schema}, trial_);
    } catch (const Error& error) {
      if (error.code() != Code::invalid) throw;
      known->second = error;
    }
    return known->second;
  }

  std::string describe(const Topology& topology, const Table& table) const {
    return formatted("'{}'{}", table.name.text(),
                     table.project == request_.project ? "" : " in the clone " + topology.project(table.project).name);
  }

  void survey(const Topology& topology) {
    find_tables(topology);
    targets_.clear();
    layers_.clear();
    for (const auto key : tables_) {
      const Table& table = topology.tables().at(key);
      std::vector<std::int64_t> unfit;
      std::optional<Error> cause;
      for (const auto& [version, number] : erasure_.kept_versions(key)) {
        if (const auto error = misfit(table, erasure_.schema(version))) unfit.push_back(number), cause = error;
        add(version, key);
      }
      if (!cause) continue;
      fail(Code::invalid, "Nothing was erased. {} of {}: {}",
           unfit.size() == 1
               ? formatted("Version {}", unfit[0])
               : formatted("{} versions, from version {} to version {},", unfit.size(), unfit.front(), unfit.back()),
           describe(topology, table), cause->what());
    }
    find_past_users(topology);
    find_relatives(topology);
    for (const auto key : tables_) add_bases(topology, topology.tables().at(key));
    search(topology);
  }

  void add(VersionKey version, TableKey table) {
    targets_.emplace(version, table);
    erasure_.add_layers(version, layers_);
  }

  // What its writer keeps of the same rows. A mirror is the table's if they share a layer.
  void add_bases(const Topology& topology, const Table& table) {
    if (!table.writer) return;
    const auto& outputs = topology.graph().node(*table.writer).outputs;
    const auto own = static_cast<std::size_t>(std::ranges::find(outputs, table.key) - outputs.begin());
    const bool is_stream = topology.functions().at(*table.writer).definition->is_stream();
    const auto bases = catalog_.states.sync_bases(*table.writer);
    catalog::VersionLayers own_layers;
    for (const auto& kept :
         is_stream ? erasure_.kept_versions(table.key) : std::vector<catalog::Erasure::KeptVersion>())
      erasure_.add_layers(kept.key, own_layers);
    for (const auto slot : {slots::present + own, slots::unsifted + own}) {
      if (!bases.contains(slot) || misfit(table, erasure_.schema(bases.at(slot).snapshot))) continue;
      add(bases.at(slot).snapshot, table.key);
      erasure_.add_layers(bases.at(slot).snapshot, own_layers);
    }
    if (!is_stream || bases.empty() || bases.begin()->first >= slots::present) return;
    bool is_a_mirror = false;
    for (const auto& [slot, base] : bases) {
      if (slot >= slots::present) break;
      catalog::VersionLayers theirs;
      erasure_.add_layers(base.snapshot, theirs);
      if (std::ranges::none_of(theirs, [&](const auto& layer) { return own_layers.contains(layer.first); })) continue;
      add(base.snapshot, table.key);
      is_a_mirror = true;
    }
    // Quarantined rows come from the table that was checked.
    const auto is_its_copy = [&](TableKey other) {
      return std::ranges::contains(copies_of(topology, topology.tables().at(other)), table.key);
    };
    if (!is_a_mirror && std::ranges::none_of(outputs, is_its_copy)) reach_.own_mirrors.insert(*table.writer);
  }

  // Adds those of the version's layers that are not yet `seen`.
  void add_files(VersionKey version, std::set<VersionKey>& seen, std::vector<std::string>& names) const {
    for (std::optional link = version; link && seen.insert(*link).second; link = layers_.at(*link).parent) {
      names.append_range(layers_.at(*link).added);
      names.append_range(layers_.at(*link).deleted);
    }
  }

  versions::FileEraser::Matcher matcher(const Table& table) const {
    return [this, &table](const Scan& rows) { return std::move(conditions(table).mark(rows, trial_).front()); };
  }

  void search(const Topology& topology) {
    std::map<std::pair<TableKey, std::string>, std::vector<std::string>> files;  // By table and schema.
    std::set<VersionKey> seen;
    for (const auto& [version, table] : targets_)
      add_files(version, seen, files[{table, to_text(to_json(erasure_.schema(version)))}]);
    for (auto& [group, names] : files) {
      const Table& table = topology.tables().at(group.first);
      try {
        eraser_.search(schema_from_json(parse_json(group.second)), std::move(names), matcher(table));
      } catch (const Error& error) {
        if (error.code() == Code::invalid) blame_a_version(topology, table);
        throw error.at("Nothing was erased. " + describe(topology, table));
      }
    }
  }

  // Throws for the oldest version that has a row on which the condition fails, if any has.
  void blame_a_version(const Topology& topology, const Table& table) {
    // Versions share files, so those that pass are searched only once. One that fails proves nothing yet, as a packed
    // version may use only some of its rows.
    versions::FileEraser probe(catalog_.files, parts_.folder.files(), workspace_, false);
    std::set<VersionKey> seen;
    bool is_suspect = false;
    for (const auto& [version, number] : erasure_.kept_versions(table.key)) {
      if (!targets_.contains(version)) continue;
      if (!is_suspect) {
        std::vector<std::string> names;
        add_files(version, seen, names);
        try {
          probe.search(erasure_.schema(version), std::move(names), matcher(table));
          continue;
        } catch (const Error& error) {
          if (error.code() != Code::invalid) throw;
          is_suspect = true;
        }
      }
      const Scan rows = store_.open(version);
      if (rows.rows == 0) continue;
      at_place(formatted("Nothing was erased. Version {} of {}", number, describe(topology, table)),
               [&] { matcher(table)(rows); });
    }
  }

  EraseReport report(const Topology& topology, const catalog::CleanFiles& files) {
    EraseReport result{.not_reached = list_unreached(catalog_, topology, reach_)};
    for (const auto key : tables_) {
      const Table& table = topology.tables().at(key);
      const Project& project = topology.project(table.project);
      if (project.kind == ProjectKind::preview) continue;
      ErasedTable& counts = result.tables.emplace_back(project.name, table.name.text());
      for (const auto& [version, number] : erasure_.kept_versions(key)) {
        if (!targets_.contains(version)) continue;
        counts.rows = catalog::rows_lost(layers_, files, version);
        counts.rows_in_all_versions += counts.rows;
        counts.versions += counts.rows > 0 ? 1 : 0;
      }
    }
    return result;
  }

  // A mirror that is not one of the tables may still hold rows that its source has deleted. Written afresh, it does
  // not.
  catalog::NewVersion without_past(VersionKey mirror) {
    const Scan rows = store_.open(mirror);
    catalog::NewVersion fresh{rows.schema, std::nullopt, {.keys = catalog_.versions.keys(mirror)}, rows.rows};
    if (rows.rows > 0) fresh.layer.added = diff::copy_rows(rows, workspace_).files();
    store_.adopt({&fresh});
    return fresh;
  }

  // This comes before the rows go. After that, a restart could not tell whose events were still to be cleared.
  void clear_messages(const Topology& topology) {
    // The functions that keep theirs, and since when. Before that, the name was another's.
    std::map<std::pair<ProjectKey, std::string>, Timestamp> spared;
    {
      catalog::Transaction transaction(catalog_.database);
      for (const auto project : projects_) erasure_.clear_messages_of_deleted_functions(project);
      for (const auto& [key, function] : topology.functions()) {
        if (reach_.touches(topology, key)) {
          erasure_.clear_messages(key);
        } else if (projects_.contains(function.project)) {
          spared[{function.project, function.name.text()}] = erasure_.first_registered(key);
        }
      }
      transaction.commit();
    }
    await_announcement();
    parts_.topics.clear_errors(catalog::erased_error, [&](const events::AnnouncedFailure& failure) {
      // A deleted project may have been a clone.
      if (!projects_.contains(failure.project))
        return !std::ranges::contains(topology.projects(), failure.project, &Project::key);
      const auto found = spared.find({failure.project, failure.function});
      return found == spared.end() || failure.time < found->second;
    });
  }

  // Failures that are on their way to the topic were read with their errors.
  void await_announcement() {
    constexpr std::chrono::seconds patience(60);  // LIMIT
    const auto deadline = std::chrono::steady_clock::now() + patience;
    catalog::Failures failures(catalog_.database);
    for (const auto batch = failures.unclosed_batch(); batch && failures.unclosed_batch() == batch;) {
      if (std::chrono::steady_clock::now() > deadline ||
          !sleep_unless_stopped(std::chrono::milliseconds(10), workspace_.stop)) {
        fail(Code::unavailable, "No row was erased, as failure events are still being written. Try again");
      }
    }
  }

  void record(const Topology& topology, const catalog::CleanFiles& files) {
    std::vector<FunctionKey> touched;
    std::vector<std::pair<FunctionKey, std::size_t>> dropped;
    std::map<std::pair<FunctionKey, VersionKey>, catalog::NewVersion> mirrors;
    for (const auto& [key, function] : topology.functions()) {
      const auto& node = topology.graph().node(key);
      const bool writes = any_in(node.outputs, tables_);
      if (!reach_.touches(topology, key)) continue;
      touched.push_back(key);
      for (const auto& [slot, base] : catalog_.states.sync_bases(key)) {
        if (function.definition->is_stream() && (slot < slots::present || slot == slots::unpublished)) {
          if (writes && slot < slots::present && !targets_.contains(base.snapshot) &&
              catalog_.versions.scan(base.snapshot).has_deletions()) {
            mirrors[{key, base.snapshot}] = without_past(base.snapshot);
          }
        } else if (slot < slots::present || slot >= slots::states ||
                   (!targets_.contains(base.snapshot) && has_erased_rows(topology, function, slot))) {
          dropped.emplace_back(key, slot);  // Its next run starts afresh.
        }
      }
    }
    catalog::Transaction transaction(catalog_.database);
    erasure_.replace_files({std::from_range, targets_ | std::views::keys}, layers_, files);
    for (const auto& [function, slot] : dropped) catalog_.states.drop_base(function, slot);
    for (const auto& [owner, fresh] : mirrors) {
      auto bases = catalog_.states.sync_bases(owner.first);
      const auto snapshot = catalog_.versions.add_snapshot(fresh, catalog_.versions.run_of(owner.second));
      for (auto& base : bases | std::views::values)
        base.snapshot = base.snapshot == owner.second ? snapshot : base.snapshot;
      catalog_.states.advance(owner.first, {.sync_bases = std::move(bases)});
    }
    // An attempt that was stopped has left its snapshots, and upkeep would spare them while its run goes on again.
    for (std::vector<VersionKey> unused; !(unused = catalog::unused_snapshots(catalog_.database)).empty();)
      catalog::expire(catalog_.database, unused);
    for (const auto table : tables_) erasure_.reset(table);
    for (const auto function : touched) {
      for (const auto table : topology.graph().node(function).outputs) erasure_.reset(table);
    }
    erasure_.set_unfinished(true);
    transaction.commit();
  }

  // Of a base that holds an output's present or unsifted rows.
  bool has_erased_rows(const Topology& topology, const Function& function, std::size_t slot) const {
    const auto& outputs = topology.graph().node(function.key).outputs;
    const auto output = slot % slots::present;
    if (output >= outputs.size() || tables_.contains(outputs[output])) return true;
    return slot >= slots::unsifted && any_in(copies_of(topology, topology.tables().at(outputs[output])), tables_);
  }

  const EraseParts& parts_;
  const EraseRequest& request_;
  catalog::Catalog& catalog_ = parts_.folder.catalog();
  catalog::Erasure erasure_{catalog_.database};
  const ScratchFolder scratch_{parts_.folder.home().scratch()};
  const diff::Workspace workspace_{scratch_, parts_.folder.shutdown_token()};
  const versions::VersionStore store_{catalog_.versions, parts_.folder.files()};
  versions::FileEraser eraser_{catalog_.files, parts_.folder.files(), workspace_, !request_.is_dry_run};
  Check condition_;
  const std::array<checks::Trial, 1> trial_{{{&condition_}}};
  std::map<QualifiedName, Scan> read_;  // By its subqueries.
  std::map<std::string, std::optional<Error>> misfits_;
  EraseReach reach_;
  TableKeys& tables_ = reach_.erased;
  std::set<VersionKey> traced_;
  std::set<std::pair<ProjectKey, std::string>> user_names_;  // Of the functions that made or read those.
  std::set<ProjectKey> projects_;
  std::map<VersionKey, TableKey> targets_;  // The versions that are to lose the rows.
  catalog::VersionLayers layers_;
};

}  // namespace

EraseReport erase_rows(const EraseParts& parts, const EraseRequest& request) {
  if (request.tables.empty()) fail(Code::invalid, "Name at least one table");
  EraseReport report;
  const auto work = [&] { report = Erase(parts, request).run(); };
  request.is_dry_run ? parts.upkeep.between_rounds(work) : parts.upkeep.scrub_after(work);
  return report;
}

}  // namespace tablecast::engine
