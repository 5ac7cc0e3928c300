#include "connect/format/parquet_reader.h"

#include <algorithm>

#include <arrow/record_batch.h>

#include "store/arrow_status.h"
#include "store/file_reader.h"
#include "store/file_writer.h"
#include "store/scan_reader.h"

namespace tablecast::connect {
namespace {

Scan copy_batches(const Session& session, const Schema& schema, const std::function<store::Batch()>& next) {
  store::FileWriter writer(session.scratch.new_file(".parquet"), schema);
  while (const auto batch = next()) {
    throw_if_stopped(session.stop);
    writer.write(*batch);
  }
  return Scan::of_files(schema, {writer.finish()});
}

}  // namespace

Scan read_parquet(const Session& session, const Path& path) {
  store::FileReader file(path);
  return copy_batches(session, file.schema(), [&] { return file.next(); });
}

Scan recast(const Session& session, const Scan& frame, const Schema& schema) {
  std::vector<int> order;
  for (const auto& column : schema) {
    order.push_back(
        static_cast<int>(std::ranges::find(frame.schema, column.name, &Column::name) - frame.schema.begin()));
  }
  store::ScanReader reader(frame);
  return copy_batches(session, schema, [&] {
    const auto batch = reader.next();
    return batch ? store::unwrap(batch->SelectColumns(order)) : nullptr;
  });
}

}  // namespace tablecast::connect
