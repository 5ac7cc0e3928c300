#include "run/outputs.h"

#include "base/limits.h"
#include "versions/row_history.h"
#include "workers/protocol.h"

namespace tablecast::run {
namespace {

// The slots of a function's bases. A stream's mirrors take the first range, as a transformer's inputs do.
constexpr std::size_t first_input = 0;
constexpr std::size_t first_present = limits::slots;
constexpr std::size_t first_state = 2 * limits::slots;

// A base names the run that made it. It is of use only while the tables' newest versions are that run's too.
std::string tag(RunKey run, std::string_view layout = "") { return formatted("{} {}", run.value, layout); }
std::string layout_in(const std::string& tag) { return tag.substr(tag.find(' ') + 1); }

}  // namespace

Outputs::Outputs(catalog::Catalog& catalog, const versions::VersionStore& store, diff::RowFinder& finder,
                 const Job& job, const diff::Workspace& workspace)
    : catalog_(catalog), store_(store), finder_(finder), job_(job), workspace_(workspace), keys_(job.definition->keys) {
  made_.outputs.resize(keys_.size());
}

const catalog::SyncBases& Outputs::bases() {
  if (!bases_) bases_ = catalog_.states.sync_bases(job_.function);
  return *bases_;
}

bool Outputs::is_from_run_of(const catalog::SyncBase& base, VersionKey version) const {
  return base.target.starts_with(tag(catalog_.versions.run_of(version)));
}

std::optional<VersionKey> Outputs::previous(std::size_t slot) {
  const auto newest = job_.previous_outputs.at(slot);
  if (!job_.definition->keeps_history[slot]) return newest;
  const auto present = bases().find(first_present + slot);
  if (!newest || present == bases().end()) return std::nullopt;
  return is_from_run_of(present->second, *newest) ? std::optional(present->second.snapshot) : std::nullopt;
}

std::expected<LastRun, std::string> Outputs::last_run() {
  if (job_.full) return std::unexpected("a full run was asked for");
  if (!bases().contains(first_input)) return std::unexpected("it has kept nothing from an earlier run");
  const auto& first = bases().at(first_input);
  LastRun last{layout_in(first.target)};
  try {
    for (std::size_t slot = 0; slot < keys_.size(); ++slot) {
      const auto newest = job_.previous_outputs[slot];
      if (!previous(slot) || !is_from_run_of(first, *newest)) {
        return std::unexpected("its last run did not write each of its tables");
      }
      last.outputs.push_back(store_.open(*previous(slot)));
    }
    for (const auto& [slot, base] : bases()) {
      if (slot < first_present) last.inputs.push_back(store_.open(base.snapshot));
      if (slot >= first_state) last.states.push_back(store_.open(base.snapshot));
    }
  } catch (const Error& error) {
    if (error.code() != Code::invalid && error.code() != Code::not_found) throw;
    return std::unexpected(formatted("what it had kept cannot be read: {}", error.what()));
  }
  if (last.inputs.size() != job_.inputs.size()) return std::unexpected("its inputs changed");
  return last;
}

void Outputs::write(std::size_t slot, versions::ResultFrame frame, const versions::Usage& usage, bool may_reorder) {
  at_place(workers::result_name(*job_.definition, slot), [&] {
    const auto base = previous(slot);
    versions::TableWriter writer(store_, finder_, workspace_, base, keys_[slot]);
    if (job_.full) writer.allow_other_columns();
    // The function has not kept this history until now, or its state was reset.
    if (const auto newest = job_.previous_outputs[slot];
        !base && newest && usage.kind != versions::Usage::Kind::whole) {
      writer.start_from(versions::present_rows(store_.open(*newest), workspace_));
    }
    write(slot, writer, writer.resolve(std::move(frame), usage), may_reorder);
  });
}

void Outputs::write(std::size_t slot, const diff::RowExchange& change) {
  at_place(workers::result_name(*job_.definition, slot), [&] {
    versions::TableWriter writer(store_, finder_, workspace_, previous(slot), keys_[slot]);
    write(slot, writer, change, false);
  });
}

void Outputs::write(std::size_t slot, versions::TableWriter& writer, versions::TableUpdate update, bool may_reorder) {
  writer.check_keys(update);
  if (!job_.definition->keeps_history[slot]) {
    if (may_reorder && !job_.full) update = writer.shrunk(std::move(update));
    made_.outputs[slot] = writer.version(update);
    return;
  }
  const auto newest = job_.previous_outputs[slot];
  const auto last = previous(slot);
  const Scan present = writer.rows_after(update);
  const auto change = last && store_.has_keys(*last, keys_[slot]) ? writer.as_exchange(update) : std::nullopt;
  // A state lasts some time, whatever the clock does.
  const auto time = newest ? std::max(now(), catalog_.versions.created(*newest) + std::chrono::microseconds(1)) : now();
  const auto states = versions::record_history(newest ? store_.open(*newest) : Scan(), present, change, keys_[slot],
                                               time, finder_, workspace_);
  const auto writer_with = [&](versions::Keys keys) {
    return versions::TableWriter(store_, finder_, workspace_, newest, std::move(keys));
  };
  auto keys = versions::history_keys(keys_[slot]);
  // The function's keys have changed, and may not tell the earlier states apart. The table then has none.
  if (newest && !store_.has_keys(*newest, keys) && (change || !writer_with(keys).keeps_keys(states))) keys.clear();
  made_.outputs[slot] = writer_with(std::move(keys)).version(states);
  made_.snapshots[first_present + slot] = writer.version(change && change->rows() < present.rows ? *change : update);
  made_.advance.sync_bases[first_present + slot].target = tag(job_.run);
}

void Outputs::keep(const std::string& layout, const versions::Arguments& inputs) {
  layout_ = layout;
  for (std::size_t slot = first_input; const auto& argument : inputs.values) {
    made_.advance.sync_bases[slot++] = {.snapshot = inputs.frames.at(argument.frames.at(0).value()).version.value(),
                                        .target = tag(job_.run, layout)};
  }
}

void Outputs::keep_state(versions::TableUpdate update, const versions::Keys& keys, bool follows_last) {
  const auto slot = first_state + states_++;
  const auto last = follows_last ? std::optional(bases().at(slot).snapshot) : std::nullopt;
  made_.advance.sync_bases[slot] = {.snapshot = last.value_or({}), .target = tag(job_.run, layout_)};
  const versions::TableWriter writer(store_, finder_, workspace_, last, keys);
  update = writer.shrunk(std::move(update));
  const auto* change = std::get_if<diff::RowExchange>(&update);
  if (change == nullptr || change->rows() > 0) made_.snapshots[slot] = writer.version(update);
}

void Outputs::finish(Effects& effects, RunLog& log) {
  std::vector<catalog::NewVersion*> versions;
  for (std::size_t slot = 0; slot < keys_.size(); ++slot) {
    if (made_.outputs[slot]) {
      versions.push_back(&*made_.outputs[slot]);
    } else if (job_.definition->keeps_history[slot] && previous(slot)) {
      made_.advance.sync_bases[first_present + slot] = bases().at(first_present + slot);
    }
  }
  const auto tables = versions.size();
  for (auto& [slot, snapshot] : made_.snapshots) versions.push_back(&snapshot);
  log.enter(RunPhase::committing);
  effects.files = store_.adopt(versions);
  log.enter(RunPhase::writing);
  for (const auto* version : std::span(versions).first(tables)) store_.prepare_for_diffs(*version, workspace_);
  effects.outputs = std::move(made_.outputs);
  effects.snapshots = std::move(made_.snapshots);
  effects.advance.sync_bases.merge(made_.advance.sync_bases);
  effects.advance.has_all_bases = true;
}

}  // namespace tablecast::run
