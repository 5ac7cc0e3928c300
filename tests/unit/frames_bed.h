// Frames of two integer columns, `id` and `v`. The product's own tests cover the other types.
#pragma once

#include <arrow/array/array_binary.h>
#include <arrow/array/array_primitive.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/record_batch.h>
#include <gtest/gtest.h>

#include "diff/workspace.h"
#include "store/parquet/arrow_status.h"
#include "store/parquet/column_types.h"
#include "store/parquet/file_writer.h"
#include "store/parquet/scan_reader.h"

namespace tablecast {

using IdAndValue = std::pair<std::int64_t, std::int64_t>;
using Rows = std::vector<IdAndValue>;

class Frames : public testing::Test {
 protected:
  DataFile file_of(const Rows& rows, std::size_t columns = 2) const {
    arrow::Int64Builder ids, values;
    for (const auto& [id, value] : rows) {
      store::check(ids.Append(id));
      store::check(values.Append(value));
    }
    const Schema written(schema.begin(), schema.begin() + columns);
    arrow::ArrayVector arrays{store::unwrap(ids.Finish()), store::unwrap(values.Finish())};
    arrays.resize(columns);
    store::FileWriter writer(scratch.new_file(".parquet"), written);
    writer.write(*arrow::RecordBatch::Make(store::arrow_schema(written), std::ssize(rows), arrays));
    return writer.finish();
  }

  Scan frame(const Rows& rows) const { return Scan::of_files(schema, {file_of(rows)}); }

  // With `op`, only the rows of a diff that have it.
  static Rows read(const Scan& scan, std::string_view op = "", std::int64_t offset = 0) {
    Rows rows;
    store::ScanReader reader(scan, offset);
    while (const auto batch = reader.next()) {
      for (std::int64_t i = 0; i < batch->num_rows(); ++i) {
        if (!op.empty() && static_cast<const arrow::LargeStringArray&>(*batch->column(2)).GetView(i) != op) continue;
        const auto number = [&](int column) {
          return static_cast<const arrow::Int64Array&>(*batch->column(column)).Value(i);
        };
        rows.emplace_back(number(0), number(1));
      }
    }
    return rows;
  }

  const Schema schema{{"id", {TypeKind::int64}}, {"v", {TypeKind::int64}}};
  const ScratchFolder scratch{std::filesystem::temp_directory_path()};
  const diff::Workspace spilling{scratch, {}, 4096};
};

}  // namespace tablecast
