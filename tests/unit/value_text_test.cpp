// The decimal scanner, the time parser and the writer that every reader and writer of values shares.
#include <bit>
#include <cmath>
#include <random>

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "base/calendar.h"
#include "base/clock.h"
#include "base/decimal.h"
#include "base/exact_numbers.h"
#include "base/json.h"
#include "refusal.h"

namespace tablecast {
namespace {

constexpr int rounds = 5'000;

TEST(DecimalText, EachSyntaxHasItsOwnSpellings) {
  for (const char* text : {"+1", "\u22121", "1,5"}) {
    EXPECT_TRUE(scan_number(text, NumberSyntax::file)) << text;
    EXPECT_FALSE(scan_number(text, NumberSyntax::program)) << text;
  }
  for (const char* text : {"1.", "1e00005", "1e99999999999999999999"}) {
    EXPECT_FALSE(scan_number(text, NumberSyntax::file)) << text;
    EXPECT_TRUE(scan_number(text, NumberSyntax::program)) << text;
  }
  for (const char* text : {"", "-", ".", "e5", "1e", "1e+", "1.2.3", " 1", "1 ", "--1", "inf"}) {
    EXPECT_FALSE(scan_number(text, NumberSyntax::file)) << text;
    EXPECT_FALSE(scan_number(text, NumberSyntax::program)) << text;
  }
}

TEST(DecimalText, DecimalsReadBackTheSame) {
  std::mt19937_64 random(1);
  for (int round = 0; round < rounds; ++round) {
    Int128 unscaled = 0;
    for (auto digits = random() % 39; digits > 0; --digits) unscaled = unscaled * 10 + random() % 10;
    if (random() % 2 == 0) unscaled = -unscaled;
    const auto scale = static_cast<int>(random() % 39);
    std::string text;
    append_scaled(text, unscaled, scale);
    const auto number = scan_number(text);
    ASSERT_TRUE(number && number->is_regular()) << text;
    ASSERT_TRUE(to_scaled(*number, scale, 38) == unscaled) << text;
  }
}

TEST(DecimalText, DoublesReadBackTheSame) {
  std::mt19937_64 random(2);
  for (int round = 0; round < rounds; ++round) {
    const auto real = std::bit_cast<double>(random());
    if (!std::isfinite(real)) continue;
    std::string text;
    append_float(text, real);
    const auto number = scan_number(text);
    ASSERT_TRUE(number && !number->is_integer()) << text;
    ASSERT_EQ(to_float<double>(*number), real) << text;
  }
  EXPECT_TRUE(survives_double(*scan_number("0.30000000000000004")));
  EXPECT_FALSE(survives_double(*scan_number("9007199254740993")));
}

TEST(CalendarText, MomentsReadBackTheSameInEverySyntax) {
  constexpr std::int64_t first_micro = -62'135'596'800'000'000;  // Of the year 1.
  constexpr std::uint64_t micros_until_10000 = 315'537'897'600'000'000;
  std::mt19937_64 random(3);
  for (int round = 0; round < rounds; ++round) {
    const auto micros = first_micro + static_cast<std::int64_t>(random() % micros_until_10000);
    const bool is_zoned = random() % 2 == 0;
    std::string text;
    append_moment(text, Ticks::of(micros, 1'000'000), is_zoned);
    for (const auto syntax : {TimeSyntax::iso, TimeSyntax::loose, TimeSyntax::file}) {
      const auto scanned = scan_time(text, syntax);
      ASSERT_TRUE(scanned) << text;
      ASSERT_EQ(scanned->since_1970().count(1'000'000), micros) << text;
      ASSERT_EQ(scanned->offset.has_value(), is_zoned) << text;
    }
  }
}

TEST(CalendarText, ClocksAndDurationsReadBackTheSame) {
  std::mt19937_64 random(4);
  for (int round = 0; round < rounds; ++round) {
    const auto nanos = static_cast<std::int64_t>(random()) >> (random() % 64);
    std::string clock;
    std::string duration;
    append_clock(clock, Ticks::of(nanos, nanos_per_second));
    append_duration(duration, Ticks::of(nanos, nanos_per_second));
    ASSERT_EQ(parse_clock(clock).value().count(nanos_per_second), nanos) << clock;
    ASSERT_EQ(parse_iso_duration(duration).value().count(nanos_per_second), nanos) << duration;
  }
}

TEST(CalendarText, EachSyntaxHasItsOwnSpellings) {
  const auto accepting = [](std::string_view text) {
    return std::string(scan_time(text, TimeSyntax::iso) ? "i" : "-") +
           (scan_time(text, TimeSyntax::loose) ? "l" : "-") + (scan_time(text, TimeSyntax::file) ? "f" : "-");
  };
  EXPECT_EQ(accepting("2026-01-30 12:34+05"), "ilf");
  EXPECT_EQ(accepting("2026-1-3T4:05"), "-lf");
  EXPECT_EQ(accepting("2026-01-30T12:3:4+5"), "-l-");
  EXPECT_EQ(accepting("2026-01-30T12:34:56.123456789+0530"), "i-f");
  EXPECT_EQ(accepting("30 Jan 2026 1:05:00,5 PM UTC"), "--f");
  EXPECT_EQ(accepting("0000-01-01"), "il-");
  EXPECT_EQ(accepting("2026-02-30"), "---");
  EXPECT_EQ(accepting("2026-01-30T24:00"), "---");
}

TEST(CalendarText, NoStrayDigitIsAnOffsetAndNoSignIsDropped) {
  EXPECT_FALSE(parse_timestamp("2026-01-30T12:34:56.1234567"));
  EXPECT_FALSE(parse_timestamp("2026-01-30T12:345"));
  EXPECT_FALSE(parse_timestamp("-2026-01-30"));
}

TEST(CalendarText, WritesYearsOfAnySize) {
  std::string text;
  append_iso_date(text, -719'529);
  append_iso_date(text += ' ', INT32_MAX);
  EXPECT_EQ(text, "-0001-12-31 5881580-07-11");
}

TEST(JsonText, DecideWhatBecomesOfLongNumbersAndRepeatedKeys) {
  const std::string number = "0.12345678901234567890";
  EXPECT_TRUE(parse_json(number).is_number_float());
  EXPECT_EQ(number_text(parse_json(number, JsonRules::strict())), number);
  EXPECT_EQ(refusal([&] { parse_json(number, JsonRules::exact()); }),
            "The number " + number + " cannot be held exactly here");
  EXPECT_EQ(to_text(parse_json(R"({"a":1,"a":2})")), R"({"a":2})");
  EXPECT_EQ(refusal([] { parse_json(R"({"a":1,"a":2})", JsonRules::exact()); }),
            "The key 'a' appears twice in one JSON object");
}

}  // namespace
}  // namespace tablecast
