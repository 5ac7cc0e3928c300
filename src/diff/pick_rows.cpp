#include "diff/pick_rows.h"

#include <algorithm>

#include <arrow/array/builder_primitive.h>
#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>
#include <arrow/record_batch.h>

#include "diff/projection.h"
#include "store/parquet/arrow_status.h"
#include "store/parquet/file_writer.h"
#include "store/parquet/scan_reader.h"

namespace tablecast::diff {

Scan pick_rows(const Scan& scan, const std::vector<bool>& marks, const Workspace& workspace) {
  auto wanted = std::ranges::count(marks, true);
  if (wanted == 0) return {.schema = scan.schema};
  if (wanted == scan.rows && !scan.has_deletions()) return scan;

  store::FileWriter writer(workspace.scratch.new_file(".parquet"), scan.schema);
  store::ScanReader reader(scan);
  for (std::int64_t first = 0; wanted > 0;) {
    workspace.check_not_stopped();
    const auto batch = reader.next();
    if (!batch) fail(Code::internal, "A version has fewer rows than the catalog says");
    arrow::Int64Builder picks;
    for (std::int64_t row = 0; row < batch->num_rows(); ++row) {
      if (marks.at(first + row)) store::check(picks.Append(row));
    }
    first += batch->num_rows();
    wanted -= picks.length();
    if (picks.length() == batch->num_rows()) {
      writer.write(*batch);
    } else if (picks.length() > 0) {
      writer.write(*store::unwrap(arrow::compute::Take(batch, store::unwrap(picks.Finish()))).record_batch());
    }
  }
  return Scan::of_files(scan.schema, {writer.finish()});
}

Scan copy_rows(const Scan& scan, const Workspace& workspace) {
  return Projection(scan, scan.schema, workspace).write(scan, workspace);
}

}  // namespace tablecast::diff
