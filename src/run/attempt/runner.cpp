#include "run/attempt/runner.h"

#include <algorithm>
#include <map>

#include "base/encoding.h"
#include "base/limits.h"
#include "base/text.h"
#include "connect/source.h"
#include "run/inputs.h"
#include "run/sql_file.h"
#include "run/sql_function.h"
#include "run/stream/batch_frames.h"
#include "run/stream/stream.h"
#include "versions/version_store.h"
#include "workers/local/local_executor.h"
#include "workers/ray/ray_executor.h"

namespace tablecast::run {
namespace {

std::unique_ptr<workers::Executor> make_executor(workers::Environments& environments, const store::Store& store,
                                                 const Home& home, const workers::WorkerSettings& settings) {
  if (settings.ray) return make_ray_executor(environments, store, home, settings);
  return std::make_unique<workers::LocalExecutor>(environments, store, home, settings);
}

// For destinations that keep a table equal to a frame. What was last delivered stays in the store as a snapshot, to
// compare the next frame with: the function may compute anything, so its inputs' changes would not do.
class SyncedSlots {
 public:
  SyncedSlots(catalog::Catalog& catalog, const versions::VersionStore& store, const Job& job, const HistoryId& history);

  // Checks the frame's keys, and makes it a snapshot. Returns it as it now lies in the store.
  Scan add(std::size_t slot, const versions::ResultFrame& frame, const versions::Keys& keys,
           const diff::Workspace& workspace);

  std::optional<connect::Changes> changes(std::size_t slot, const diff::Workspace& workspace) const;

  // What to compare with next time, once `delivery` has landed.
  catalog::SyncBases new_bases(const DeliveryId& delivery) const;

 private:
  struct Slot {
    VersionKey snapshot;
    versions::Keys keys;
  };

  catalog::Catalog& catalog_;
  const versions::VersionStore& store_;
  const Job& job_;
  std::string target_;
  catalog::SyncBases bases_;
  std::map<std::size_t, Slot> slots_;
};

SyncedSlots::SyncedSlots(catalog::Catalog& catalog, const versions::VersionStore& store, const Job& job,
                         const HistoryId& history)
    : catalog_(catalog),
      store_(store),
      job_(job),
      target_(content_hash(
          formatted("{} {} {}", job.connection.value_or({}).value, history.text, job.definition->connector->options))),
      bases_(catalog.states.sync_bases(job.function)) {}

Scan SyncedSlots::add(std::size_t slot, const versions::ResultFrame& frame, const versions::Keys& keys,
                      const diff::Workspace& workspace) {
  store_.check_keys(frame, keys, workspace);
  const auto base = bases_.find(slot);
  auto snapshot =
      store_.shape(frame, keys, base == bases_.end() ? std::nullopt : std::optional(base->second.snapshot), workspace);
  const Pin pin = store_.adopt({&snapshot});
  // The intent that follows makes this durable.
  catalog::Transaction transaction(catalog_.database, catalog::Transaction::Durability::deferred);
  slots_[slot] = {catalog_.versions.add_snapshot(snapshot, job_.run), keys};
  transaction.commit();
  return store_.open(slots_[slot].snapshot);
}

std::optional<connect::Changes> SyncedSlots::changes(std::size_t slot, const diff::Workspace& workspace) const {
  const auto base = bases_.find(slot);
  if (job_.full || base == bases_.end() || base->second.target != target_) return std::nullopt;
  const Scan before = store_.open(base->second.snapshot);
  const Scan after = store_.open(slots_.at(slot).snapshot);
  if (before.schema != after.schema || after.schema.empty()) return std::nullopt;
  const diff::Diff diff(before, after, slots_.at(slot).keys, workspace);
  return connect::Changes{base->second.delivery, before.rows, diff.write(diff::unused_op_column(after.schema))};
}

catalog::SyncBases SyncedSlots::new_bases(const DeliveryId& delivery) const {
  catalog::SyncBases bases;
  for (const auto& [index, slot] : slots_) bases[index] = {slot.snapshot, delivery, target_};
  return bases;
}

}  // namespace

class Runner::Attempt {
 public:
  Attempt(Runner& runner, const Job& job, RunLog& log, const std::stop_token& stop)
      : runner_(runner),
        catalog_(runner.catalog_),
        job_(job),
        definition_(*job.definition),
        log_(log),
        state_(catalog_.states.get(job.function)),
        connection_(job.connection ? catalog_.connections.get(*job.connection) : Connection{}),
        lease_(runner.scratch_.take()),
        connector_call_{connection_, scratch_, runner.home_, log},
        time_(definition_.timeout_seconds, stop),
        versions_(catalog_.versions, runner.store_, stop),
        workspace_{scratch_, stop} {
    log.enter(RunPhase::reading);
  }

  Outcome carry_out() {
    if (auto skip = skip_if_unchanged()) return std::move(*skip);
    const versions::Arguments arguments = definition_.kind == FunctionKind::publisher ? read_source() : read_tables();
    if (definition_.kind == FunctionKind::subscriber) {
      const auto destination = job_.connector.as<connect::Destination>();
      deliver(*destination, call_function(arguments, destination->slots()));
    } else {
      store_outputs(call_function(arguments, definition_.outputs.size()));
    }
    return std::move(effects_);
  }

  Effects store_batch(const StreamBatch& batch) {
    auto frames = frames_of_batch(batch, job_, catalog_, versions_, workspace_, log_);
    effects_.advance.source_position = batch.end.text();
    effects_.advance.sync_bases = std::move(frames.mirrors);
    Results results;
    if (definition_.kind == FunctionKind::dataset) {
      for (std::size_t i = 0; i < batch.slots.size(); ++i) results.emplace_back(join_parts({i}, frames.arguments));
    } else {
      results = call_function(frames.arguments, definition_.outputs.size());
    }
    effects_.advance.rows = batch.files->rows();
    for (std::size_t slot = 0; slot < results.size(); ++slot) {
      auto& result = results[slot];
      if (!result || !result->parent || !result->added.empty()) continue;
      // A mirror returned untouched.
      if (keys_[slot].empty()) keys_[slot] = catalog_.versions.keys(*result->parent);
      const auto previous = job_.previous_outputs[slot];
      if (previous && versions_.is_same_frame(*previous, result->scan)) result.reset();
    }
    store_outputs(results);
    return std::move(effects_);
  }

 private:
  using Results = std::vector<std::optional<versions::ResultFrame>>;

  std::optional<Skip> skip_if_unchanged() const {
    std::vector<std::string> unchanged;
    for (const auto& [table, current, seen] : job_.must_differ) {
      if (!seen || versions_.differ(*seen, current, workspace_)) return std::nullopt;
      unchanged.push_back(
          formatted("version {} of {} has the same rows as version {}", current.number, table, seen->number));
    }
    return unchanged.empty() ? std::nullopt : std::optional(Skip{"no change: " + join(unchanged, "; ")});
  }

  versions::Arguments read_source() {
    const auto source = job_.connector.as<connect::Source>();
    connect::SourceData data;
    time_.spend([&](const std::stop_token& stop) {
      connector_call_.call(stop, [&](const connect::Session& session) {
        data = source->read(session, state_.source_position, state_.attributes);
      });
    });
    if (data.position != state_.source_position) effects_.advance.source_position = std::move(data.position);
    versions::Arguments arguments;
    for (auto& slot : data.slots) {
      versions::Argument& argument = arguments.values.emplace_back(versions::Argument{.is_list = slot.is_list});
      for (auto& scan : slot.frames) {
        argument.frames.emplace_back(arguments.frames.size());
        arguments.frames.push_back({std::move(scan)});
      }
    }
    return arguments;
  }

  versions::Arguments read_tables() {
    auto selected = select_inputs(catalog_.versions, job_, state_.cursors);
    for (const auto& warning : selected.warnings) log_.warn(warning);
    effects_.advance.cursors = std::move(selected.cursors);
    versions::Arguments arguments;
    for (std::size_t i = 0; i < selected.versions.size(); ++i) {
      const Selector& selector = definition_.inputs[i].selector;
      const auto& versions = selected.versions[i];
      versions::Argument& argument =
          arguments.values.emplace_back(versions::Argument{.is_list = selector.gives_list()});
      const auto add = [&](std::optional<versions::Frame> frame) {
        argument.frames.push_back(frame ? std::optional(arguments.frames.size()) : std::nullopt);
        if (frame) arguments.frames.push_back(std::move(*frame));
      };
      const bool wants_changes = selector.form == Selector::Form::changes;
      for (const auto& version : versions) {
        if (version) effects_.advance.read.push_back(version->key);
        if (!wants_changes) add(version.transform([&](const auto& whole) { return open(whole.key); }));
      }
      if (!wants_changes) continue;
      at_place(formatted("Input '{}'", definition_.written_inputs[i]), [&] {
        add(versions.back().transform([&](const auto& to) {
          return versions::Frame{versions_.changes(versions.front(), to, workspace_, log_)};
        }));
      });
    }
    return arguments;
  }

  versions::Frame open(VersionKey version) const {
    versions::Frame frame{versions_.open(version), version};
    frame.sent = runner_.small_frames_.find(frame.scan);
    return frame;
  }

  versions::ResultFrame join_parts(const std::vector<versions::Part>& parts,
                                   const versions::Arguments& arguments) const {
    return concatenate(parts, arguments.frames,
                       [this](const versions::SentFrame& sent) { return runner_.small_frames_.take(sent, scratch_); });
  }

  // A wrong guess only gives one version more files than it needs.
  bool expects_small_results(const versions::Arguments& arguments) const {
    const auto is_large = [](const versions::Frame& frame) { return frame.scan.rows > workers::small_frame_rows; };
    const auto was_large = [this](const auto& last) {
      return last && catalog_.versions.rows(*last) > workers::small_frame_rows;
    };
    return std::ranges::any_of(job_.previous_outputs, &std::optional<VersionKey>::has_value) &&
           std::ranges::none_of(arguments.frames, is_large) && std::ranges::none_of(job_.previous_outputs, was_large);
  }

  Results call_function(const versions::Arguments& arguments, std::size_t slots) {
    const workers::CodeSource code{job_.code, [this] { return catalog_.definitions.archive(job_.code); }};
    const auto root = runner_.code_.root(code.hash, code.archive);
    const workers::Call call{*root, definition_, scratch_.path(), arguments, slots, job_.facts, state_.attributes};
    workers::Reply reply = is_sql_file(definition_.file) ? call_sql(call) : call_python(code, call);
    log_.enter(RunPhase::writing);
    if (reply.attributes != state_.attributes) effects_.advance.attributes = std::move(reply.attributes);
    Results results(slots);
    for (std::size_t slot = 0; slot < slots; ++slot) {
      if (!reply.results[slot]) continue;
      results[slot] = at_place(workers::result_name(definition_, slot),
                               [&] { return join_parts(*reply.results[slot], arguments); });
      effects_.advance.rows += results[slot]->scan.rows;
    }
    return results;
  }

  workers::Reply call_python(const workers::CodeSource& code, workers::Call call) {
    call.expects_small_results = expects_small_results(call.arguments);
    runner_.executor_->check(job_.placement);  // The settings may have changed since it was registered.
    log_.enter(RunPhase::computing);
    return runner_.executor_->run(code, call, job_.placement, log_, time_);
  }

  workers::Reply call_sql(const workers::Call& call) {
    auto reply = run_sql_function(runner_.sql_, catalog_.versions, job_, call, log_, time_.stop());
    if (reply) return std::move(*reply);
    effects_.advance = {};
    return {.results = {std::nullopt}, .attributes = state_.attributes};
  }

  void store_outputs(const Results& results) {
    log_.enter(RunPhase::writing);
    effects_.outputs.resize(results.size());
    std::vector<catalog::NewVersion*> shaped;
    for (std::size_t slot = 0; slot < results.size(); ++slot) {
      if (!results[slot]) continue;
      const versions::Keys& keys = keys_[slot];
      at_place(workers::result_name(definition_, slot),
               [&] { versions_.check_keys(*results[slot], keys, workspace_); });
      shaped.push_back(&effects_.outputs[slot].emplace(
          versions_.shape(*results[slot], keys, job_.previous_outputs[slot], workspace_)));
    }
    log_.enter(RunPhase::committing);
    effects_.files = versions_.adopt(shaped);
    log_.enter(RunPhase::writing);
    for (const auto* version : shaped) versions_.prepare_for_diffs(*version, workspace_);
  }

  void deliver(const connect::Destination& destination, const Results& results) {
    if (std::ranges::none_of(results, &std::optional<versions::ResultFrame>::has_value)) return;
    connect::Delivery delivery{.facts = job_.facts};
    SyncedSlots synced(catalog_, versions_, job_, state_.history);
    delivery.slots.resize(results.size());
    for (std::size_t slot = 0; slot < results.size(); ++slot) {
      if (!results[slot]) continue;
      const versions::Keys keys = destination.sync_keys(slot);
      delivery.slots[slot] =
          keys.empty() ? results[slot]->scan : at_place(workers::result_name(definition_, slot), [&] {
            return synced.add(slot, *results[slot], keys, workspace_);
          });
    }
    delivery.changes = [&](std::size_t slot) { return synced.changes(slot, workspace_); };
    const auto id = DeliveryId::random();
    effects_.advance.sync_bases = synced.new_bases(id);
    catalog::Intent intent{.function = job_.function,
                           .run = job_.run,
                           .delivery = id,
                           .history = state_.history,
                           .number = state_.deliveries + 1,
                           .connection = job_.connection,
                           .connector = {job_.connector.type, definition_.connector->options},
                           .advance = std::move(effects_.advance)};
    runner_.deliveries_.deliver(destination, connector_call_, time_, std::move(delivery), intent);
    effects_.advance = std::move(intent.advance);
  }

  Runner& runner_;
  catalog::Catalog& catalog_;
  const Job& job_;
  const Definition& definition_;
  RunLog& log_;
  const catalog::FunctionState state_;
  const Connection connection_;
  const ScratchPool::Lease lease_;
  const ScratchFolder& scratch_ = *lease_;
  const ConnectorCall connector_call_;
  workers::TimeLimit time_;
  const versions::VersionStore versions_;
  const diff::Workspace workspace_;
  std::vector<versions::Keys> keys_ = definition_.keys;  // Of each output.
  Effects effects_;
};

Runner::Runner(catalog::Catalog& catalog, const store::Store& store, const Home& home,
               const workers::WorkerSettings& workers, const sql::SqlSettings& sql)
    : catalog_(catalog),
      store_(store),
      home_(home),
      scratch_(home.scratch()),
      code_(home.scratch()),
      deliveries_(catalog, home),
      environments_(workers, home),
      executor_(make_executor(environments_, store, home, workers)),
      sql_(sql, home.scratch(), home.store()) {}

Outcome Runner::run(const Job& job, RunLog& log, const std::stop_token& stop, Stream* stream) {
  try {
    if (stream != nullptr) {
      const auto batch = stream->take(*job.definition, job.full, log, stop);
      return batch ? Attempt(*this, job, log, stop).store_batch(*batch) : Effects();
    }
    connect::throw_if_stopped(stop);
    if (job.definition->is_stream()) return Effects();  // Only just defined; its stream will ask for a plan.
    // A run with an intent holds its function, so any intent is this run's.
    if (const auto intent = catalog_.states.intent(job.function)) {
      if (deliveries_.settle(*intent, job.connection, log, stop)) return Effects{.advance = intent->advance};
    }
    return Attempt(*this, job, log, stop).carry_out();
  } catch (const workers::CodeError& error) {
    log.append(error.traceback());
    return catalog::Failure{error.code(), error.what(), error.traceback()};
  } catch (const std::exception&) {
    if (stop.stop_requested()) return catalog::Failure{Code::canceled};
    const Error error = current_error();
    log.append(formatted("{}\n", error.what()));
    return catalog::Failure{error.code(), error.what()};
  }
}

std::vector<workers::Declaration> Runner::inspect(const std::string& hash, const std::string& archive,
                                                  const std::string& folder, const std::vector<std::string>& files,
                                                  const std::stop_token& stop) {
  const workers::CodeSource code{hash, [&] { return archive; }};
  const auto root = code_.root(code.hash, code.archive);
  const auto request = workers::inspect_request(*root, folder, files);
  RunLog unread;
  workers::TimeLimit time(limits::import_seconds, stop);
  const auto reply =
      executor_->inspect(code, *root, request, formatted("Importing the files of {}/", folder), unread, time);
  auto declarations = workers::parse_inspect_reply(reply, folder);
  for (const auto& declaration : declarations) {
    at_place(formatted("{}: {}", declaration.place, declaration.name),
             [&] { executor_->check(declaration.placement); });
  }
  return declarations;
}

}  // namespace tablecast::run
