#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "base/encoding.h"
#include "base/files.h"
#include "base/json.h"
#include "base/text.h"
#include "refusal.h"

namespace tablecast {
namespace {

TEST(Text, SuggestsOnlyANearName) {
  EXPECT_EQ(suggestion("odrers", {"items", "orders"}), ". Did you mean 'orders'?");
  EXPECT_EQ(suggestion("vendors", {"items", "orders"}), "");
}

TEST(Clock, ReadsOffsetsAndKeepsMicroseconds) {
  EXPECT_EQ(format_timestamp(*parse_timestamp("2026-01-30 12:34:56.000001-05:00")), "2026-01-30T17:34:56.000001Z");
  EXPECT_EQ(format_timestamp(*parse_timestamp("2026-01-30")), "2026-01-30T00:00:00.000000Z");
  EXPECT_FALSE(parse_timestamp("2026-02-30"));
  EXPECT_FALSE(parse_timestamp("2026-01-30 soon"));
}

TEST(Encoding, RoundTripsAnyBytes) {
  const std::string bytes("a %2F\0\xff/", 8);
  EXPECT_EQ(from_base64(to_base64(bytes)), bytes);
  EXPECT_EQ(percent_decode(percent_encode(bytes)), bytes);
}

TEST(Files, ContainmentFollowsLinks) {
  const ScratchFolder folder(std::filesystem::temp_directory_path());
  create_folders(folder.path() / "home");
  std::filesystem::create_directory_symlink(folder.path() / "home", folder.path() / "link");
  EXPECT_TRUE(is_within(folder.path() / "link/new/file", folder.path() / "home/"));
  EXPECT_FALSE(is_within(folder.path() / "home2", folder.path() / "home"));
}

TEST(Json, RefusesDepthAndUnknownFieldsAndQuotesNoInput) {
  EXPECT_EQ(refusal([] { parse_json(std::string(101, '[')); }), "JSON is nested over 100 levels deep");
  EXPECT_EQ(refusal([] { parse_json("{\"password\": hunter2}"); }), "Malformed JSON at byte 14");
  const Json json = parse_json(R"({"tabels": 1})");
  EXPECT_EQ(refusal([&] { JsonObject(json).allow_only({"tables"}); }),
            "'tabels' is not supported. Did you mean 'tables'?");
}

TEST(Json, KeepsTheOrderOfKeysAndTheLastValueOfARepeatedOne) {
  EXPECT_EQ(to_text(parse_json(R"({"b": 1, "a": {"z": [], "y": {}}, "b": [2.5, {"b": null}]})")),
            R"({"b":[2.5,{"b":null}],"a":{"z":[],"y":{}}})");
}

}  // namespace
}  // namespace tablecast
