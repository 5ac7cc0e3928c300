#include <gtest/gtest.h>

#include "base/error.h"
#include "target.h"

namespace tablecast::fuzz {
namespace {

TEST(FuzzTargets, AcceptTheirSeedsAndRefuseWhatFuzzingFound) {
  for (const auto& [name, target] : all_targets()) {
    for (const auto& seed : target.seeds) EXPECT_NO_THROW(target.parse(seed)) << name;
    for (const auto& input : target.refused) EXPECT_THROW(target.parse(input), Error) << name << ": " << input;
  }
}

}  // namespace
}  // namespace tablecast::fuzz
