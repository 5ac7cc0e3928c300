// Passes over whole frames.
#include <algorithm>
#include <map>
#include <random>
#include <set>

#include "diff/diff.h"
#include "diff/fingerprint.h"
#include "diff/keys.h"
#include "frames_bed.h"
#include "refusal.h"
#include "store/parquet/cell_text.h"

namespace tablecast {
namespace {

TEST_F(Frames, AKeyedDiffGivesExactlyTheChangesWhetherItAlignsOrSpills) {
  std::mt19937 random(1);
  Rows old, current, inserted, updated, deleted;
  for (std::int64_t id = 0; id < 80'000; ++id) {
    const auto fate = random() % 50;
    if (fate != 0) old.emplace_back(id, 0);
    if (fate != 1) current.emplace_back(id, fate == 2);
    if (fate <= 2) (fate == 0 ? inserted : fate == 1 ? deleted : updated).emplace_back(id, fate == 2);
  }
  const diff::Workspace aligning{scratch, {}, limits::mebibyte};
  for (const auto* workspace : {&aligning, &spilling}) {
    const diff::Diff diff(frame(old), frame(current), {"id"}, *workspace);
    const Scan changes = diff.write();
    EXPECT_EQ(read(changes, "i"), inserted);
    EXPECT_EQ(read(changes, "u"), updated);
    EXPECT_EQ(std::set(std::from_range, read(changes, "d")), std::set(std::from_range, deleted));
    EXPECT_EQ(diff.counts().deleted, std::ssize(deleted));
    EXPECT_EQ(diff.counts().updated, std::ssize(updated));
    EXPECT_EQ(diff.write("_op", 2).rows, 6);

    const std::vector<std::string> keys{"id"};
    const Rows some{updated.front(), updated.back()};
    std::vector<store::Hash> wanted;
    diff::hash_keys(frame(some), keys, *workspace, [&](const store::Hash& key) { wanted.push_back(key); });
    const auto before = diff.before_update(keys, {std::from_range, wanted});
    for (std::size_t i = 0; i < some.size(); ++i) {
      std::string line;
      store::append_json_line(line, *before.at(wanted.at(i)), 0);
      EXPECT_EQ(line, formatted("[{},0]\n", some[i].first));
    }
    std::ranges::shuffle(old, random);
  }
}

TEST_F(Frames, AnUnkeyedDiffCountsDuplicates) {
  Rows old(50'000, {1, 1});
  Rows current(49'998, {1, 1});
  old.emplace_back(2, 2);
  current.insert(current.begin(), 3, {2, 2});
  const Scan changes = diff::Diff(frame(old), frame(current), {}, spilling).write();
  EXPECT_EQ(read(changes, "d"), (Rows{{1, 1}, {1, 1}}));
  EXPECT_EQ(read(changes, "i"), (Rows{{2, 2}, {2, 2}}));
}

TEST_F(Frames, ADiffReadsNoFileThatBothShareAndFindsFarApartChanges) {
  const DataFile missing{.uri = "file:///missing.parquet", .rows = 1'000'000};
  Rows rows;
  for (std::int64_t id = 0; id < 700'000; ++id) rows.emplace_back(id, 0);
  const Scan old = Scan::of_files(schema, {missing, file_of(rows)});
  rows.front().second = rows.back().second = 1;
  const diff::Diff diff(old, Scan::of_files(schema, {missing, file_of(rows)}), {"id"}, {scratch});
  EXPECT_EQ(read(diff.write(), "u"), (Rows{{0, 1}, {699'999, 1}}));
}

TEST_F(Frames, TheSumOfRowsIgnoresOrderAndFilesButNotDuplicates) {
  const auto sum = [&](const Scan& scan) { return diff::sum_of_rows(scan, spilling); };
  const Scan split = Scan::of_files(schema, {file_of({{2, 1}}), file_of({{1, 2}})});
  EXPECT_EQ(sum(frame({{1, 2}, {2, 1}})), sum(split));
  EXPECT_NE(sum(frame({{1, 1}, {2, 2}})), sum(split));
  EXPECT_NE(sum(frame({{1, 1}, {1, 1}})), sum(frame({{2, 2}, {2, 2}})));
  EXPECT_TRUE(diff::is_identical(frame({{2, 1}, {1, 2}}), split, spilling));
  EXPECT_FALSE(diff::is_identical(frame({{1, 2}, {2, 1}}), split, spilling));
}

TEST_F(Frames, ARepeatedKeyIsFoundAfterSpilling) {
  Rows rows;
  for (std::int64_t id = 0; id < 50'000; ++id) rows.emplace_back(id, id);
  rows.emplace_back(7, -1);
  const Scan scan = frame(rows);
  EXPECT_EQ(refusal([&] { diff::check_keys(scan, {"id"}, spilling); }), "Rows 8 and 50001 have the same key, id = 7");
  EXPECT_NO_THROW(diff::check_keys(scan, {"v", "id"}, spilling));
}

TEST_F(Frames, ALayerDeletesOnlyFromThoseBeforeIt) {
  const Scan scan{schema,
                  {{.added = {file_of({{1, 0}, {2, 0}, {3, 0}, {4, 0}})}},
                   {.added = {file_of({{2, 1}, {5, 1}})}, .deleted = {file_of({{2, 0}}, 1)}, .keys = {"id"}},
                   {.deleted = {file_of({{4, 0}, {5, 0}}, 1)}, .keys = {"id"}}},
                  3};
  EXPECT_EQ(read(scan), (Rows{{1, 0}, {3, 0}, {2, 1}}));
  EXPECT_EQ(read(scan, "", 2), (Rows{{2, 1}}));
  EXPECT_EQ(refusal([&] { diff::check_keys(scan, {"v"}, spilling); }), "Rows 1 and 2 have the same key, v = 0");
}

}  // namespace
}  // namespace tablecast
