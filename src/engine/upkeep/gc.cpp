#include "engine/upkeep/gc.h"

#include <algorithm>

#include "catalog/reclaim.h"
#include "diff/hash_files.h"
#include "model/retention.h"
#include "run/inputs.h"
#include "run/sql_file.h"

namespace tablecast::engine {
namespace {

constexpr auto latest = catalog::Versions::latest;

// Of one table, by number.
struct Needed {
  std::int64_t from = latest;  // This one, and all after it.
  std::set<std::int64_t> single;

  void keep_from(std::int64_t number) { from = std::min(from, number); }
};

// For each function with an unfinished run, the position just before its first.
std::map<FunctionKey, std::int64_t> oldest_positions(const plan::Planner& planner) {
  std::map<FunctionKey, std::int64_t> positions;
  for (const OpenPlan* plan : planner.plans()) {
    for (const auto& run : plan->runs) {
      if (run.progress.closed || !plan->progress.placed) continue;
      auto& position = positions.try_emplace(run.function, latest).first->second;
      position = std::min(position, plan->progress.position - 1);
    }
  }
  return positions;
}

// `head` is the oldest that the reader may yet take for HEAD. What counts from there slides forward with each commit.
void keep_selected(catalog::Versions& versions, TableKey table, const Selector& selector, std::int64_t head,
                   Needed& needed) {
  std::vector<std::int64_t> numbers;
  bool slides = false;
  for (const auto& point : selector.points) {
    numbers.push_back(number_of(point, run::history_of(versions, table, head)));
    if (std::holds_alternative<FromHead>(point)) {
      slides = true;
      needed.keep_from(numbers.back());
    }
  }
  needed.single.insert_range(numbers);
  if (selector.form != Selector::Form::range) return;
  const auto [oldest, newest] = std::ranges::minmax(numbers);
  if (slides) return needed.keep_from(oldest);
  for (auto number = oldest; number <= newest; ++number) needed.single.insert(number);
}

std::map<TableKey, Needed> needed_versions(catalog::Catalog& catalog, const Scheduler& scheduler) {
  const Topology& topology = *scheduler.topology();
  const auto positions = oldest_positions(scheduler.planner());
  std::map<TableKey, Needed> needed;
  for (const auto& [key, function] : topology.functions()) {
    const auto position = positions.contains(key) ? positions.at(key) : latest - 1;
    const auto& node = topology.graph().node(key);
    auto cursors = catalog.states.get(key).cursors;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const TableKey table = node.inputs[i];
      const Selector& selector = function.definition->inputs[i].selector;
      const auto head = catalog.versions.head(table, position);
      keep_selected(catalog.versions, table, selector, head, needed[table]);
      if (selector.form == Selector::Form::unseen) needed[table].keep_from(cursors[table] + 1);
      if (selector.has_cursor()) {
        needed[table].keep_from(head);
        needed[table].single.insert(cursors[table]);
      }
    }
    for (const auto table : node.triggers) {
      needed[table].keep_from(catalog.versions.head(table, position));
      if (function.definition->fires_only_on_change)
        needed[table].single.insert(scheduler.version_seen(key, table, position + 1));
    }
  }
  return needed;
}

Retention retention_of(const Topology& topology, const Table& table) {
  return parse_retention(
      table.keep != keep_as_collection ? table.keep : topology.collection(table.project, table.name.collection).keep);
}

void remove_file(const Path& path, Reclaimed& reclaimed) {
  std::error_code taken_by_another_gc;
  const auto bytes = file_size(path, taken_by_another_gc);
  if (!std::filesystem::remove(path)) return;
  ++reclaimed.files;
  reclaimed.bytes += static_cast<std::int64_t>(bytes);
}

void remove_unused_code(DataFolder& folder, const Topology& topology, run::Runner& runner, Reclaimed& reclaimed) {
  std::vector<workers::CodeSource> registered;
  std::set<std::string> hashes;
  for (const auto& [key, function] : topology.functions()) {
    hashes.insert(function.code);
    if (function.definition->kind == FunctionKind::dataset || run::is_sql_file(function.definition->file)) continue;
    registered.push_back({function.code, [&] { return folder.catalog().definitions.archive(function.code); }});
  }
  runner.code().remove_all_but(hashes);
  const auto removed = runner.environments().remove_unused(registered, folder.shutdown_token());
  reclaimed.environments += removed.environments;
  reclaimed.bytes += removed.bytes;
}

}  // namespace

std::int64_t expire_unneeded_versions(catalog::Catalog& catalog, const Scheduler& scheduler, Timestamp now) {
  auto needed = needed_versions(catalog, scheduler);
  std::int64_t expired = catalog::expire_abandoned_versions(catalog.database);
  for (const auto& [key, table] : scheduler.topology()->tables()) {
    const auto [count, age] = retention_of(*scheduler.topology(), table);
    if (!count && !age) continue;
    needed[key].keep_from(catalog.versions.head(key) - count.value_or(1) + 1);
    expired += catalog::expire_versions(catalog.database, key, needed[key].from, age ? now - *age : Timestamp::max(),
                                        needed[key].single);
  }
  return expired;
}

Reclaimed collect_garbage(DataFolder& folder, const TopologySource& topologies, PlanControl& plans,
                          run::Runner& runner) {
  auto& catalog = folder.catalog();
  Reclaimed reclaimed;
  // Listed first: a file that appears later is not looked at, and one that is here was pinned before it came.
  auto names = folder.store().names();
  std::vector<Path> exports;
  for (const auto& entry : std::filesystem::directory_iterator(folder.home().exports())) exports.push_back(entry);
  plans.with_scheduler_still([&](const Scheduler& scheduler) {
    catalog::Transaction transaction(catalog.database);
    reclaimed.versions = expire_unneeded_versions(catalog, scheduler, now());
    transaction.commit();
  });
  const auto use = catalog::survey_files(catalog.readers.read()->database);
  std::erase_if(names, [&](const std::string& name) { return use.used_files.contains(name); });
  {
    // Runs have gone on since the survey. None can commit or pin a version's files during this.
    catalog::Transaction transaction(catalog.database);
    const auto pinned = catalog.pins.pinned();
    catalog::mark_dead_files(catalog.database, use, pinned);
    std::erase_if(names, [&](const std::string& name) {
      return pinned.contains(name) || catalog::is_live_file(catalog.database, name);
    });
    transaction.commit();
  }
  diff::forget_files(folder.home().store(), names);
  for (const auto [files, bytes] : {folder.store().remove(names), folder.store().remove_leftovers()}) {
    reclaimed.files += files;
    reclaimed.bytes += bytes;
  }
  for (const auto& path : exports) remove_file(path, reclaimed);
  {
    catalog::Transaction transaction(catalog.database);
    catalog::forget_dead_files(catalog.database);
    transaction.commit();
  }
  remove_unused_code(folder, *topologies.current(), runner, reclaimed);
  return reclaimed;
}

}  // namespace tablecast::engine
