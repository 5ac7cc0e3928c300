// Random batches of changes must leave a mirror equal to a map, in few layers, and with true diffs between versions.
#include <algorithm>
#include <map>
#include <random>

#include "diff/diff.h"
#include "frames_bed.h"
#include "run/stream/change_spool.h"

namespace tablecast {
namespace {

using connect::ChangeOp;
using Table = std::map<std::int64_t, std::int64_t>;

class Mirror : public Frames {
 protected:
  void start_batch() {
    spool = spools
                .emplace_back(std::make_unique<run::ChangeSpool>(connect::FeedShape::mirror,
                                                                 run::FeedTables{{schema, {"id"}}}, scratch.path()))
                .get();
  }

  void log(ChangeOp op, std::optional<IdAndValue> before, std::optional<IdAndValue> after) const {
    const auto values = [](std::optional<IdAndValue> row) {
      return row ? std::vector<Value>{Integer{row->first}, Integer{row->second}} : std::vector<Value>();
    };
    spool->add({0, op, values(before), values(after)});
  }

  void change_one_row(std::int64_t id, std::int64_t value) {
    const auto found = source.find(id);
    if (found == source.end()) {
      log(ChangeOp::insert, std::nullopt, IdAndValue{id, value});
      source[id] = value;
    } else if (value == 0) {
      log(ChangeOp::remove, *found, std::nullopt);
      source.erase(found);
    } else {
      log(ChangeOp::update, *found, IdAndValue{id, value});
      found->second = value;
    }
  }

  void commit() {
    const auto changes = spool->finish().front();
    const auto next = apply_changes(base, changes.mirror, changes.table.keys, guard, workspace);
    if (!next) return;
    const auto kept = next->parent ? std::ranges::find(base.owners, *next->parent) - base.owners.begin() + 1 : 0;
    base.owners.resize(kept);
    base.keys = next->layer.keys;
    base.scan = {next->schema, {base.scan.layers.begin(), base.scan.layers.begin() + kept}, next->rows};
    if (next->layer.added.empty() && next->layer.deleted.empty()) return;
    base.owners.push_back({++versions});
    base.scan.layers.push_back(next->layer);
  }

  static Table table_of(const Scan& scan) {
    const Rows rows = read(scan);
    const Table table(rows.begin(), rows.end());
    EXPECT_EQ(rows.size(), table.size());
    EXPECT_EQ(std::ssize(rows), scan.rows);
    return table;
  }

  void expect_true_diff(const Scan& from, const Scan& to) const {
    Table table = table_of(from);
    const Scan changes = diff::Diff(from, to, {"id"}, workspace).write();
    for (const auto& [id, value] : read(changes, "d")) EXPECT_EQ(table.extract(id).mapped(), value);
    for (const auto& row : read(changes, "i")) EXPECT_TRUE(table.insert(row).second);
    for (const auto& [id, value] : read(changes, "u")) EXPECT_NE(std::exchange(table.at(id), value), value);
    EXPECT_EQ(table, table_of(to));
  }

  const diff::Workspace workspace{scratch};
  std::vector<std::unique_ptr<run::ChangeSpool>> spools;
  run::ChangeSpool* spool = nullptr;
  Table source;
  versions::BaseVersion base;
  std::unique_ptr<diff::RowGuard> guard;
  std::int64_t versions = 0;
};

TEST_F(Mirror, FollowsRandomChangesTruncatesLoadsAndDrift) {
  std::mt19937 random(7);
  std::vector<Scan> history;
  for (int batch = 0; batch < 150; ++batch) {
    SCOPED_TRACE(batch);
    start_batch();
    if (batch % 50 == 0) {
      for (int id = 0; id < 3'000; ++id) source.try_emplace(id, 1);
      spool->load(0, frame({source.begin(), source.end()}), true, {});
    }
    for (auto count = random() % (batch % 9 == 0 ? 900 : 6); count > 0; --count) {
      const auto id = static_cast<std::int64_t>(random() % (random() % 2 == 0 ? 10 : 4'000));
      // Behind the log's back, and mended by the next change to that key.
      if (batch % 7 == 0 && random() % 2 == 0 && source.erase(id) == 0) source[id] = 9;
      change_one_row(id, static_cast<std::int64_t>(random() % 3));
      if (batch == 135 && count == 2) {
        log(ChangeOp::truncate, std::nullopt, std::nullopt);
        source.clear();
      }
    }
    commit();
    ASSERT_EQ(table_of(base.scan), source);
    EXPECT_LE(base.scan.layers.size(), 16);
    history.push_back(base.scan);
    if (batch == 0) continue;
    expect_true_diff(history[batch - 1], base.scan);
    expect_true_diff(base.scan, history[random() % history.size()]);
  }
}

TEST_F(Mirror, AChangeAndItsDiffReadNothingOfTheTable) {
  for (int id = 0; id < 5'000; ++id) source[id] = 1;
  start_batch();
  spool->load(0, frame({source.begin(), source.end()}), false, {});
  commit();
  std::filesystem::remove(from_file_uri(base.scan.files().front().uri));

  const Scan first = base.scan;
  for (int id = 0; id < 40; ++id) {
    start_batch();
    change_one_row(id, id % 2 == 0 ? 0 : 2);
    commit();
  }
  const diff::Diff diff(first, base.scan, {"id"}, workspace);
  EXPECT_EQ(diff.counts().updated, 20);
  EXPECT_EQ(read(diff.write(), "d").at(1), IdAndValue(2, 1));
  EXPECT_EQ(base.scan.rows, 4'980);
}

TEST_F(Mirror, NewKeysStartANewChain) {
  start_batch();
  spool->load(0, frame({{1, 1}, {2, 2}}), false, {});
  commit();
  start_batch();
  spool->describe(0, {schema, {"v"}});
  spool->load(0, frame({{1, 1}, {2, 2}}), true, {});
  commit();
  EXPECT_EQ(base.keys, std::vector<std::string>{"v"});
  EXPECT_EQ(base.owners, std::vector{VersionKey{2}});
}

TEST_F(Mirror, KeysMaySwapWithinAStatement) {
  source = {{1, 1}, {2, 2}};
  start_batch();
  spool->load(0, frame({source.begin(), source.end()}), false, {});
  log(ChangeOp::update, IdAndValue{1, 1}, IdAndValue{2, 1});
  log(ChangeOp::update, IdAndValue{2, 2}, IdAndValue{1, 2});
  commit();
  EXPECT_EQ(table_of(base.scan), (Table{{1, 2}, {2, 1}}));
}

}  // namespace
}  // namespace tablecast
