#include "base/memory_budget.h"

#include <future>
#include <thread>

#include <gtest/gtest.h>
#include <unistd.h>

#include "base/error.h"

namespace tablecast {
namespace {

constexpr std::int64_t mebibytes(std::int64_t count) { return count << 20; }

// Work that has started, on a worker whose size the test makes up.
struct Running {
  explicit Running(MemoryBudget& budget, std::string name = "")
      : account(budget, process, 0), turn(budget, {std::move(name), mebibytes(1000)}) {
    turn.wait({});
    turn.attach(account);
  }
  bool holds(std::int64_t count) { return account.note(mebibytes(count)); }

  ChildProcess process{{.program = "/bin/sleep", .arguments = {"60"}, .output = STDERR_FILENO}};
  MemoryBudget::Account account;
  MemoryBudget::Turn turn;
};

bool starts_at_once(MemoryBudget& budget, MemoryBudget::Turn::Needs needs) {
  try {
    MemoryBudget::Turn(budget, std::move(needs)).wait({}, [] { return true; });
    return true;
  } catch (const Error&) {
    return false;
  }
}

TEST(MemoryBudget, EvictsTheYoungestLargeWorkAndNeverTheOldest) {
  MemoryBudget budget(mebibytes(1000));
  Running oldest(budget), middle(budget), young(budget), small(budget);
  EXPECT_TRUE(small.holds(40) && young.holds(300) && middle.holds(300));
  EXPECT_TRUE(oldest.holds(400));
  EXPECT_EQ(budget.usage().used_bytes, mebibytes(1040));
  EXPECT_TRUE(young.turn.is_evicted());
  EXPECT_FALSE(young.turn.pin());
  EXPECT_FALSE(middle.turn.is_evicted() || small.turn.is_evicted());
  EXPECT_TRUE(oldest.holds(1001));
  EXPECT_TRUE(middle.turn.is_evicted() && small.turn.is_evicted());
}

TEST(MemoryBudget, EvictsPinnedWorkOnlyWellPastItsSize) {
  MemoryBudget budget(mebibytes(1000));
  Running oldest(budget), pinned(budget);
  EXPECT_TRUE(pinned.turn.pin() && pinned.holds(500) && oldest.holds(600));
  EXPECT_FALSE(pinned.turn.is_evicted());
  EXPECT_TRUE(oldest.holds(700));
  EXPECT_TRUE(pinned.turn.is_evicted());
}

TEST(MemoryBudget, ExpectsWhatAFunctionTookLastTime) {
  MemoryBudget budget(mebibytes(1000));
  Running(budget, "large").holds(600);
  Running other(budget);
  other.holds(500);
  EXPECT_FALSE(starts_at_once(budget, {"large", mebibytes(1000)}));
  EXPECT_TRUE(starts_at_once(budget, {"unknown", mebibytes(1000)}));
}

TEST(MemoryBudget, SmallWorkPassesAWaiterButCannotStarveIt) {
  MemoryBudget budget(mebibytes(1000));
  Running oldest(budget);
  MemoryBudget::Turn whole(budget, {.limit_bytes = mebibytes(1000), .is_declared = true});
  auto started = std::async(std::launch::async, [&] { whole.wait({}); });
  while (budget.usage().waiting == 0) std::this_thread::yield();
  const Running never_ends(budget);
  EXPECT_FALSE(starts_at_once(budget, {.limit_bytes = mebibytes(300), .is_declared = true}));
  oldest.turn.leave();
  EXPECT_FALSE(starts_at_once(budget, {.limit_bytes = mebibytes(1000)}));
  started.get();
  EXPECT_EQ(budget.usage().waiting, 0);
}

}  // namespace
}  // namespace tablecast
