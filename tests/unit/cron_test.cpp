#include "model/cron.h"

#include <gtest/gtest.h>

#include "refusal.h"

namespace tablecast {
namespace {

// The next ticks in UTC, to the minute.
std::string ticks(std::string_view mask, std::string_view zone, std::string_view after, int count) {
  const CronSchedule schedule(mask, zone);
  std::string text;
  for (Timestamp time = *parse_timestamp(after); count > 0; --count) {
    time = schedule.next_after(time);
    text += format_timestamp(time).substr(0, 16) + (count > 1 ? " " : "");
  }
  return text;
}

TEST(Cron, FollowsTheWallClockOnTheDayItMovesForward) {
  EXPECT_EQ(ticks("0 7-8 * * *", "America/Los_Angeles", "2020-03-08", 2), "2020-03-08T14:00 2020-03-08T15:00");
}

TEST(Cron, SkippedTimesTickOnceAfterTheGap) {
  EXPECT_EQ(ticks("30 2 * * *", "America/Chicago", "2024-03-10", 2), "2024-03-10T08:00 2024-03-11T07:30");
  EXPECT_EQ(ticks("*/15 2 * * *", "America/Chicago", "2024-03-10", 2), "2024-03-10T08:00 2024-03-11T07:00");
}

TEST(Cron, ARepeatedTimeTicksOnceUnlessTheMaskTakesEveryHour) {
  EXPECT_EQ(ticks("30 1 * * *", "America/Chicago", "2024-11-03", 2), "2024-11-03T06:30 2024-11-04T07:30");
  EXPECT_EQ(ticks("30 * * * *", "America/Chicago", "2024-11-03T06:00", 3),
            "2024-11-03T06:30 2024-11-03T07:30 2024-11-03T08:30");
}

TEST(Cron, ReadsNamesStepsAndShorthands) {
  EXPECT_EQ(ticks("0 9 * JAN fri-sun", "UTC", "2026-01-03T10:00", 2), "2026-01-04T09:00 2026-01-09T09:00");
  EXPECT_EQ(ticks("10/25 0 * * *", "UTC", "2026-01-01", 3), "2026-01-01T00:10 2026-01-01T00:35 2026-01-02T00:10");
  EXPECT_EQ(ticks("0 0 13 * 5", "UTC", "2026-01-08", 2), "2026-01-09T00:00 2026-01-13T00:00");
  EXPECT_EQ(ticks("0 0 29 2 *", "UTC", "2026-01-01", 1), "2028-02-29T00:00");
  EXPECT_EQ(ticks("@weekly", "UTC", "2026-01-01", 1), "2026-01-04T00:00");
  EXPECT_EQ(ticks("@every 1h30m", "UTC", "2026-01-01", 2), "2026-01-01T01:30 2026-01-01T03:00");
}

TEST(Cron, RefusesABadMaskAndSaysWhy) {
  const auto why = [](std::string_view mask) { return refusal([&] { return CronSchedule(mask, "UTC"); }); };
  EXPECT_EQ(why("61 * * * *"), "Bad cron mask '61 * * * *': the minute '61' is not between 0 and 59");
  EXPECT_EQ(why("0 0 30 2 *"), "Bad cron mask '0 0 30 2 *': that date never comes");
  for (const auto* mask :
       {"", "* * * *", "* * * * * *", "*/0 * * * *", "5-1 * * * *", "@often", "@every", "@every 5"}) {
    EXPECT_TRUE(why(mask).starts_with("Bad cron mask")) << mask;
  }
  EXPECT_EQ(refusal([] { return CronSchedule("@daily", "Mars/Olympus"); }),
            "'Mars/Olympus' is not a time zone. Use a name such as Europe/Madrid");
}

}  // namespace
}  // namespace tablecast
