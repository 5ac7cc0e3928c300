#include "dataset/filter/filter.h"

#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <random>

#include <gtest/gtest.h>

#include "base/text.h"
#include "refusal.h"
#include "value/calendar.h"
#include "value/value_text.h"

namespace tablecast::dataset {
namespace {

const ObjectSchema order{
    "Order",
    {parse_property("status", "string"), parse_property("total", "integer"), parse_property("ratio", "number"),
     parse_property("price", "decimal(38,2)"), parse_property("paid", "boolean"), parse_property("due", "date"),
     parse_property("at", "datetime"), parse_property("blob", "binary"), parse_property("extra", "json"),
     parse_property("not", "string")}};

using Given = std::map<std::string, Value>;

std::vector<Value> row(const Given& given) {
  std::vector<Value> values;
  for (const auto& field : order.fields()) values.push_back(given.contains(field.name) ? given.at(field.name) : Null());
  return values;
}

bool passes(std::string_view text, const Given& given = {}) {
  return Filter(text, order, Filter::Use::query).matches(row(given));
}

void expect_all(bool outcome, const Given& given, std::initializer_list<std::string_view> filters) {
  for (const auto text : filters) EXPECT_EQ(passes(text, given), outcome) << text;
}

std::string refused(std::string_view text) {
  return refusal([&] { passes(text); });
}

std::string repeated(std::string_view piece, std::size_t count, std::string_view separator = "") {
  return join(std::vector(count, std::string(piece)), separator);
}

TEST(Filter, HasEachSpellingAndTheUsualPrecedence) {
  expect_all(true, {{"status", Text{"it's"}}, {"total", Integer{5}}, {"paid", true}, {"not", Text{"x"}}},
             {"total = 5", "total == 5 AND status = 'it''s'", R"(status == "it's")", "total <> 4", "paid", "!!paid",
              "not total > 5", "true || false && false", "1 + 2 * 3 == 7", "(1 + 2) * 3 == 9", "10 - 2 - 3 == total",
              "-total == -5", "total in [9, 5.0, -1]", "total not in (4)", "total not in []", "`not` == 'x'",
              "(total > 1) == paid", "status > 'It' && status < 'é'", "total + 1 in [6]"});
}

TEST(Filter, NullEqualsOnlyNull) {
  expect_all(true, {},
             {"total == null", "total is null", "total != 5", "total == ratio", "!(total < 5)", "!paid",
              "total in [1, null]", "total not in [1]", "total + 1 is null", "status not like '%'", "extra is null"});
  expect_all(false, {},
             {"total < 5", "total >= 5", "total <= ratio", "paid", "paid == false", "status like '%'", "status == ''",
              "total is not null"});
}

TEST(Filter, NumbersAreExact) {
  const Given given{
      {"total", Integer{INT64_MAX}}, {"ratio", 0.1}, {"price", Decimal{"999999999999999999999999999999999999.99"}}};
  expect_all(true, given,
             {"total == 9223372036854775807",
              "total != 9223372036854775806",
              "total + 1 == 9223372036854775808",
              "total * total * total / total / total == total",
              "ratio + 0.2 == 0.3",
              "ratio == 1e-1",
              "price + 0.01 == 1e36",
              "price < 1e36",
              "price * price > 9.99e71",
              "1 / 3 * 3 == 1",
              "7 / 2 == 3.5",
              "-7 % 2 == -1",
              "5.5 % -2 == 1.5",
              "1 / -2 < 0",
              "1e-300 > 0",
              "-1e300 < price",
              "1e300 > 1e-300",
              "0 < 1e300",
              "total / 0 is null",
              "total % 0 is null",
              "!(total / 0 > 1)"});
  EXPECT_TRUE(passes("ratio == 1e23", {{"ratio", 1e23}}));
  EXPECT_TRUE(passes("ratio > 0", {{"ratio", std::numeric_limits<double>::denorm_min()}}));
  EXPECT_TRUE(passes("ratio < total", {{"ratio", 9007199254740992.0}, {"total", Integer{9007199254740993}}}));
  EXPECT_TRUE(passes("ratio is null", {{"ratio", std::numeric_limits<double>::infinity()}}));
}

TEST(Filter, ReadsTextAsTheDateOrBinaryThatItMeets) {
  const Given given{
      {"due", *date_of({2026, 1, 30})}, {"at", *parse_moment("2026-01-30T12:00:00.000001Z")}, {"blob", Bytes{"hi"}}};
  expect_all(true, given,
             {"due == '2026-01-30'", "'2026-01-31' > due", "due < at", "due in ['2025-01-01', '2026-01-30']",
              "at == '2026-01-30T13:00:00.000001+01:00'", "at > '2026-01-30 12:00'", "blob == 'aGk='"});
}

TEST(Filter, PatternsGoByCharacters) {
  const Given given{{"status", Text{"Ünï 100%_\\ ΟΔΟΣ"}}};
  expect_all(true, given,
             {"status like '_n_ %'", "status ilike 'üNÏ%οδος'", R"(status like '%100\%\_\\%')",
              "status like '%!%!_%' escape '!'", "status like '%%'"});
  expect_all(false, given, {"status like 'ü%'", "status like '__n%'", R"(status like '%10\%%')", "status like ''"});
  const std::string many(100'000, 'a');
  EXPECT_FALSE(passes(formatted("status like '{}b'", repeated("%a", 200)), {{"status", Text{many}}}));
}

bool matches_by_trying(std::string_view pattern, std::string_view text) {
  if (pattern.empty()) return text.empty();
  if (pattern[0] == '%') {
    return matches_by_trying(pattern.substr(1), text) || (!text.empty() && matches_by_trying(pattern, text.substr(1)));
  }
  return !text.empty() && (pattern[0] == '_' || pattern[0] == text[0]) &&
         matches_by_trying(pattern.substr(1), text.substr(1));
}

TEST(Filter, PatternsAgreeWithATrivialMatcher) {
  std::mt19937 random(5);
  const auto word = [&](std::string_view letters) {
    std::string text(random() % 7, ' ');
    std::ranges::generate(text, [&] { return letters[random() % letters.size()]; });
    return text;
  };
  for (int round = 0; round < 5'000; ++round) {
    const auto pattern = word("ab%_");
    const auto text = word("ab");
    ASSERT_EQ(passes(formatted("status like '{}'", pattern), {{"status", Text{text}}}),
              matches_by_trying(pattern, text))
        << pattern << " on " << text;
  }
}

TEST(Filter, ARuleSeesBothSides) {
  const auto fresh = row({{"status", Text{"new"}}});
  const auto ready = row({{"status", Text{"ready"}}});
  const Filter plain("status == 'ready'", order, Filter::Use::rule);
  EXPECT_TRUE(plain.matches(fresh, ready));
  EXPECT_TRUE(plain.matches(ready, fresh));
  EXPECT_TRUE(plain.matches(ready, {}));
  EXPECT_FALSE(plain.matches(fresh, fresh));
  EXPECT_FALSE(Filter("status != 'ready'", order, Filter::Use::rule).matches({}, ready));

  const Filter entering("before.status != 'ready' && after.status == 'ready'", order, Filter::Use::rule);
  EXPECT_TRUE(entering.matches(fresh, ready));
  EXPECT_TRUE(entering.matches({}, ready));
  EXPECT_FALSE(entering.matches(ready, ready));
  EXPECT_FALSE(entering.matches(ready, {}));
}

TEST(Filter, ErrorsGiveThePlace) {
  const std::map<std::string, std::string> cases{
      {"'é' == stauts", "8: Order has no field 'stauts'. Did you mean 'status'?"},
      {"total == '5'", "10: Cannot compare 'total', which is a number, with text"},
      {"total >", "8: Expected a field or a value, but found the end"},
      {"total", "1: Expected a condition, but found 'total', which is a number"},
      {"1 < total < 3", "11: Expected an operator such as '==' or '&&', but found '<'"},
      {"status == 'a", "11: This ' is never closed. To put one inside quotes, write it twice"},
      {"total == 1; drop", "11: ';' means nothing here. Text goes in straight quotes, as in 'ready'"},
      {"total == 12px", "10: '12px' is not a number of at most 38 digits"},
      {"due > '2026-02-30'", "7: This is not a date such as '2026-01-30' or '2026-01-30T12:34:56Z'"},
      {"after.total > 1", "1: Only a subscription's filter has 'before' and 'after'"},
      {"extra.a == 1", "1: A filter cannot look inside 'extra'"},
      {"extra == '{}'", "10: A json property can only be tested with 'is null' or 'is not null'"},
      {"total < null", "9: Only numbers, text and dates have an order, not null"},
      {"total like '1%'", "1: Expected text, but found 'total', which is a number"},
      {"total in [ratio]", "11: A list holds only plain values, such as 'ready', 12 or null"},
      {"status like 'a\\'", "13: The pattern ends with its escape character. Write that twice to match it"},
  };
  for (const auto& [text, message] : cases) EXPECT_EQ(refused(text), "In the filter, at character " + message);
}

TEST(Filter, IsBoundedInSizeAndDepth) {
  EXPECT_TRUE(passes(repeated("total==1", 6'000, "||") + "||true"));
  EXPECT_TRUE(passes(repeated("(", 64) + "true" + repeated(")", 64)));
  EXPECT_EQ(refused(repeated("paid", 20'000, "||")), "A filter has at most 65536 bytes");
  for (const auto* opener : {"(", "!", "-"}) {
    EXPECT_TRUE(refused(repeated(opener, 60'000)).ends_with("A filter nests at most 64 deep")) << opener;
  }
  EXPECT_TRUE(refused(repeated("1", 30'000, "*")).ends_with("A filter has at most 100 arithmetic operations"));
  EXPECT_TRUE(refused("status like '" + repeated("_", 256) + "'").ends_with("A pattern has at most 255 characters"));
}

std::string restrictions(std::string_view text) {
  const Filter filter(text, order, Filter::Use::query);
  std::vector<std::string> all;
  for (const auto& [field, kind, values] : filter.restrictions()) {
    auto line = order.fields()[field].name + std::array{" in", " <", " <=", " >", " >="}.at(std::to_underlying(kind));
    for (const auto& value : values) line += " " + shown(value);
    all.push_back(line);
  }
  return join(all, "; ");
}

TEST(Filter, RestrictionsAreThePlainComparisonsThatEveryMatchPasses) {
  EXPECT_EQ(restrictions("id in ['b', 'a'] && (5 < total && price >= 1.5) && ratio == 0.1 && due <= '2026-01-30'"),
            R"(id in "a" "b"; total > 5; price >= 1.50; ratio in 0.1; due <= 2026-01-30)");
  for (const auto* text : {"total == 1 || paid", "total != 1", "total in [1, null]", "total > 1.5", "total < 1e19",
                           "price < 1e36", "price > 0.001", "ratio < 0.10000000000000000001", "total + 0 == 1",
                           "due < '2026-01-30T12:00'", "at < '2026-01-30T12:00:00.0000001'", "total is null"}) {
    EXPECT_EQ(restrictions(text), "") << text;
  }
}

}  // namespace
}  // namespace tablecast::dataset
