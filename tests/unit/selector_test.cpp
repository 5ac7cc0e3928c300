#include "model/selector.h"

#include <gtest/gtest.h>

#include "refusal.h"

namespace tablecast {
namespace {

const std::string second_id(26, 'A');

std::string pick(const std::string& selector, std::int64_t head, std::int64_t cursor = 0) {
  std::string text;
  for (const auto number :
       select_versions(parse_selector(selector), {head, cursor, [](const VersionId&) { return 2; }})) {
    text += number ? std::to_string(*number) : "-";
  }
  return text;
}

TEST(Selector, PicksOneVersionOrNone) {
  EXPECT_EQ(pick("HEAD^^", 3), "1");
  EXPECT_EQ(pick("HEAD~3", 3), "-");
  EXPECT_EQ(pick("INITIAL^", 3), "2");
  EXPECT_EQ(pick("INITIAL~3", 3), "-");
  EXPECT_EQ(pick("HEAD", 0), "-");
  EXPECT_EQ(pick(second_id, 3), "2");
}

TEST(Selector, ListsKeepTheirOrderAndRangesGoOldestFirst) {
  EXPECT_EQ(pick("HEAD,HEAD~5,INITIAL", 3), "3-1");
  EXPECT_EQ(pick("HEAD~3..HEAD", 2), "--12");
  EXPECT_EQ(pick("HEAD~3..HEAD", 0), "----");
  EXPECT_EQ(pick("HEAD..HEAD~1", 3), "23");
  EXPECT_EQ(pick("INITIAL..HEAD", 0), "");
  EXPECT_EQ(pick("INITIAL..INITIAL~2", 2), "12-");
  EXPECT_EQ(pick(second_id + "..HEAD", 4), "234");
  EXPECT_EQ(pick("NEW", 4, 2), "34");
  EXPECT_EQ(pick("NEW", 4, 4), "");
}

TEST(Selector, RefusesAnythingElse) {
  for (const auto* text : {"", "head", "HEAD~", "HEAD~-1", "HEAD^2", "HEAD,", "NEW,HEAD", "HEAD^..HEAD,HEAD"}) {
    EXPECT_TRUE(refusal([&] { parse_selector(text); }).contains("is not a version")) << text;
  }
  EXPECT_EQ(refusal([] { pick("HEAD~999999999..HEAD", 1); }), "It selects 1000000000 versions; the limit is 10000");
}

}  // namespace
}  // namespace tablecast
