#include "run/attempt/scratch_pool.h"

#include <gtest/gtest.h>

namespace tablecast::run {
namespace {

TEST(ScratchPool, LendsAgainOnlyAFolderThatWasLeftEmpty) {
  const ScratchFolder parent(std::filesystem::temp_directory_path());
  ScratchPool pool(parent.path());
  const Path first = pool.take()->path();

  auto lease = pool.take();
  EXPECT_EQ(lease->path(), first);
  EXPECT_NE(pool.take()->path(), first);

  write_file(first / "0-0.parquet", "left by a failed attempt");
  lease.reset();
  EXPECT_FALSE(exists(first));
  EXPECT_TRUE(is_empty(pool.take()->path()));
}

}  // namespace
}  // namespace tablecast::run
