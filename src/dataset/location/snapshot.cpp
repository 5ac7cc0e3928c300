#include "dataset/location/snapshot.h"

#include "dataset/location/link_pool.h"
#include "db/frame_sink.h"

namespace tablecast::dataset {

using namespace connect::sql;

Snapshot::Snapshot(std::unique_ptr<Link> link) : link_(std::move(link)) { link_->begin_snapshot(); }

Snapshot::~Snapshot() = default;

Scan Snapshot::scan(std::size_t slot, const ScratchFolder& folder) { return scan_table(*link_, slot, folder); }

Scan scan_table(Link& link, std::size_t slot, const ScratchFolder& folder) {
  const auto& own = link.session();
  const connect::Session session{own.connection, folder, own.home, own.stop, own.log};
  const Overrides no_overrides;
  FrameSink sink(session, no_overrides);
  sink.start(link.pool().schemas.at(slot).columns());
  link.read_objects(slot, "", {},
                    [&](Row row) { sink.add([&](std::size_t column, Arena& /*arena*/) { return row[column]; }); });
  return sink.finish();
}

}  // namespace tablecast::dataset
