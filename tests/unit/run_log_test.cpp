#include "model/run_log.h"

#include <gtest/gtest.h>

namespace tablecast::run {
namespace {

TEST(RunLog, CutsAWarningAtTheEndOfACharacter) {
  RunLog log;
  const std::string start(1'998, 'a');
  log.warn(start + "é");
  log.warn(start + "€");
  EXPECT_EQ(log.warnings(), (std::vector{start + "é", start}));
}

TEST(RunLog, ListsAHundredWarningsOnceEachAndLogsThemAll) {
  RunLog log;
  for (int i = 0; i < 200; ++i) log.warn(std::to_string(i / 2));
  EXPECT_EQ(log.warnings().back(), "99");
  log.warn("one more");
  EXPECT_EQ(log.warnings().size(), 100);
  EXPECT_EQ(log.warnings().back(), "The log has more warnings");
  EXPECT_TRUE(log.text().ends_with("Warning: one more\n"));
}

}  // namespace
}  // namespace tablecast::run
