// Whole-frame passes on frames of two integer columns, `id` and `v`. tests/changes covers the other types end to end.
#include <algorithm>
#include <map>
#include <random>
#include <set>

#include <arrow/array/array_binary.h>
#include <arrow/array/array_primitive.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/record_batch.h>
#include <gtest/gtest.h>

#include "query/diff.h"
#include "query/fingerprint.h"
#include "query/keys.h"
#include "refusal.h"
#include "store/arrow_status.h"
#include "store/column_types.h"
#include "store/file_writer.h"
#include "store/scan_reader.h"

namespace tablecast {
namespace {

using Row = std::pair<std::int64_t, std::int64_t>;
using Rows = std::vector<Row>;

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
  const query::Workspace spilling{scratch, {}, 4096};
};

TEST_F(Frames, AKeyedDiffThatSpillsGivesExactlyTheChanges) {
  std::mt19937 random(1);
  Rows old, current, inserted, updated, deleted;
  for (std::int64_t id = 0; id < 80'000; ++id) {
    const auto fate = random() % 50;
    if (fate != 0) old.emplace_back(id, 0);
    if (fate != 1) current.emplace_back(id, fate == 2);
    if (fate <= 2) (fate == 0 ? inserted : fate == 1 ? deleted : updated).emplace_back(id, fate == 2);
  }
  std::ranges::shuffle(old, random);
  const query::Diff diff(frame(old), frame(current), {"id"}, spilling);
  const Scan changes = diff.write();
  EXPECT_EQ(read(changes, "i"), inserted);
  EXPECT_EQ(read(changes, "u"), updated);
  EXPECT_EQ(std::set(std::from_range, read(changes, "d")), std::set(std::from_range, deleted));
  EXPECT_EQ(diff.counts().deleted, std::ssize(deleted));
  EXPECT_EQ(diff.write("_op", 2).rows, 6);
}

TEST_F(Frames, AnUnkeyedDiffCountsDuplicates) {
  Rows old(50'000, {1, 1});
  Rows current(49'998, {1, 1});
  old.emplace_back(2, 2);
  current.insert(current.begin(), 3, {2, 2});
  const Scan changes = query::Diff(frame(old), frame(current), {}, spilling).write();
  EXPECT_EQ(read(changes, "d"), (Rows{{1, 1}, {1, 1}}));
  EXPECT_EQ(read(changes, "i"), (Rows{{2, 2}, {2, 2}}));
}

TEST_F(Frames, ADiffReadsNoFileThatBothShareAndFindsFarApartChanges) {
  const DataFile missing{.uri = "file:///missing.parquet", .rows = 1'000'000};
  Rows rows;
  for (std::int64_t id = 0; id < 700'000; ++id) rows.emplace_back(id, 0);
  const Scan old = Scan::of_files(schema, {missing, file_of(rows)});
  rows.front().second = rows.back().second = 1;
  const query::Diff diff(old, Scan::of_files(schema, {missing, file_of(rows)}), {"id"}, {scratch});
  EXPECT_EQ(read(diff.write(), "u"), (Rows{{0, 1}, {699'999, 1}}));
}

TEST_F(Frames, TheSumOfRowsIgnoresOrderAndFilesButNotDuplicates) {
  const auto sum = [&](const Scan& scan) { return query::sum_of_rows(scan, spilling); };
  const Scan split = Scan::of_files(schema, {file_of({{2, 1}}), file_of({{1, 2}})});
  EXPECT_EQ(sum(frame({{1, 2}, {2, 1}})), sum(split));
  EXPECT_NE(sum(frame({{1, 1}, {2, 2}})), sum(split));
  EXPECT_NE(sum(frame({{1, 1}, {1, 1}})), sum(frame({{2, 2}, {2, 2}})));
  EXPECT_TRUE(query::is_identical(frame({{2, 1}, {1, 2}}), split, spilling));
  EXPECT_FALSE(query::is_identical(frame({{1, 2}, {2, 1}}), split, spilling));
}

TEST_F(Frames, ARepeatedKeyIsFoundAfterSpilling) {
  Rows rows;
  for (std::int64_t id = 0; id < 50'000; ++id) rows.emplace_back(id, id);
  rows.emplace_back(7, -1);
  const Scan scan = frame(rows);
  EXPECT_EQ(refusal([&] { query::check_keys(scan, {"id"}, spilling); }), "Rows 8 and 50001 have the same key, id = 7");
  EXPECT_NO_THROW(query::check_keys(scan, {"v", "id"}, spilling));
}

TEST_F(Frames, ALayerDeletesOnlyFromThoseBeforeIt) {
  const Scan scan{schema,
                  {{.added = {file_of({{1, 0}, {2, 0}, {3, 0}, {4, 0}})}},
                   {.added = {file_of({{2, 1}, {5, 1}})}, .deleted = {file_of({{2, 0}}, 1)}, .keys = {"id"}},
                   {.deleted = {file_of({{4, 0}, {5, 0}}, 1)}, .keys = {"id"}}},
                  3};
  EXPECT_EQ(read(scan), (Rows{{1, 0}, {3, 0}, {2, 1}}));
  EXPECT_EQ(read(scan, "", 2), (Rows{{2, 1}}));
  EXPECT_EQ(refusal([&] { query::check_keys(scan, {"v"}, spilling); }), "Rows 1 and 2 have the same key, v = 0");
}

}  // namespace
}  // namespace tablecast
