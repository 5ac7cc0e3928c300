#include "run/attempt/sync.h"

#include "base/encoding.h"

namespace tablecast::run {

SyncedSlots::SyncedSlots(catalog::Catalog& catalog, const VersionStore& store, const Job& job, const HistoryId& history)
    : catalog_(catalog),
      store_(store),
      job_(job),
      target_(content_hash(
          formatted("{} {} {}", job.connection.value_or({}).value, history.text, job.definition->connector->options))),
      bases_(catalog.states.sync_bases(job.function)) {}

Scan SyncedSlots::add(std::size_t slot, const ResultFrame& frame, const Keys& keys, const query::Workspace& workspace) {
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

std::optional<connect::Changes> SyncedSlots::changes(std::size_t slot, const query::Workspace& workspace) const {
  const auto base = bases_.find(slot);
  if (job_.full || base == bases_.end() || base->second.target != target_) return std::nullopt;
  const Scan before = store_.open(base->second.snapshot);
  const Scan after = store_.open(slots_.at(slot).snapshot);
  if (before.schema != after.schema || after.schema.empty()) return std::nullopt;
  const query::Diff diff(before, after, slots_.at(slot).keys, workspace);
  return connect::Changes{base->second.delivery, before.rows, diff.write(query::unused_op_column(after.schema))};
}

catalog::SyncBases SyncedSlots::new_bases(const DeliveryId& delivery) const {
  catalog::SyncBases bases;
  for (const auto& [index, slot] : slots_) bases[index] = {slot.snapshot, delivery, target_};
  return bases;
}

}  // namespace tablecast::run
