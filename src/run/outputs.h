// All that one attempt writes: its tables' next versions, and what its function keeps so that the next run can start
// from this one. What is kept commits with the run, as versions of no table that only the function knows of.
#pragma once

#include <expected>
#include <map>
#include <string>
#include <vector>

#include "catalog/catalog.h"
#include "run/job.h"
#include "versions/table_writer.h"

namespace tablecast::run {

// What a function's last run started from and made.
struct LastRun {
  bool has_only_inputs() const { return layout.empty(); }
  std::string layout;  // Stands for all that must be the same for the rest to be of use, such as the code.
  std::vector<Scan> inputs;
  std::vector<Scan> states;
  std::vector<Scan> outputs;  // Of a history table, its present rows.
};

class Outputs {
 public:
  Outputs(catalog::Catalog& catalog, const versions::VersionStore& store, diff::RowFinder& finder, const Job& job,
          const diff::Workspace& workspace);

  // Or why this run cannot start from it.
  std::expected<LastRun, std::string> last_run();

  // The version that an update of `slot` builds on.
  std::optional<VersionKey> previous(std::size_t slot);
  void use_keys(std::size_t slot, versions::Keys keys) { keys_.at(slot) = std::move(keys); }
  const versions::Keys& keys(std::size_t slot) const { return keys_.at(slot); }
  const diff::Workspace& workspace() const { return workspace_; }

  // With `may_reorder`, a whole frame that differs little from the last is stored as changes.
  void write(std::size_t slot, versions::ResultFrame frame, const versions::Usage& usage, bool may_reorder = false);
  void write(std::size_t slot, const diff::RowExchange& change);

  // For last_run() of the next run. Each input must be one version. Call keep_state() for each state in turn.
  void keep(const std::string& layout, const versions::Arguments& inputs);
  void keep_inputs(const versions::Arguments& inputs) { keep("", inputs); }
  void keep_state(versions::TableUpdate update, const versions::Keys& keys, bool follows_last);

  // Moves the new files into the store, and adds all this to `effects`.
  void finish(Effects& effects, RunLog& log);

 private:
  const catalog::SyncBases& bases();
  void write(std::size_t slot, versions::TableWriter& writer, versions::TableUpdate update, bool may_reorder);
  bool is_from_run_of(const catalog::SyncBase& base, VersionKey version) const;

  catalog::Catalog& catalog_;
  const versions::VersionStore& store_;
  diff::RowFinder& finder_;
  const Job& job_;
  const diff::Workspace& workspace_;
  std::vector<versions::Keys> keys_;
  std::optional<catalog::SyncBases> bases_;  // As the last run left them.
  Effects made_;
  std::string layout_;
  std::size_t states_ = 0;
};

}  // namespace tablecast::run
