#include <thread>

#include <gtest/gtest.h>

#include "catalog/catalog.h"
#include "catalog/reclaim.h"

namespace tablecast::catalog {
namespace {

class CatalogReaders : public testing::Test {
 protected:
  void add_project(const std::string& name, std::size_t bytes = 0) {
    Transaction transaction(catalog_.database, Transaction::Durability::deferred);
    catalog_.definitions.add_project(name, std::string(bytes, 'x'));
    transaction.commit();
  }

  ScratchFolder folder_{std::filesystem::temp_directory_path()};
  Catalog catalog_{Home{folder_.path()}};
};

TEST_F(CatalogReaders, SeeEarlierCommitsAndNoLaterOnes) {
  add_project("earlier");
  auto reader = catalog_.readers.read();
  EXPECT_EQ(reader->definitions.projects().size(), 2);
  add_project("later");
  EXPECT_EQ(reader->definitions.projects().size(), 2);
  reader.reset();
  EXPECT_EQ(catalog_.readers.read()->definitions.projects().size(), 3);
}

TEST_F(CatalogReaders, LetALongLogStartAfresh) {
  auto reader = catalog_.readers.read();
  reader->definitions.collections();
  add_project("large", 20 << 20);
  std::jthread next([&] {
    const auto overlapping = catalog_.readers.read();
    overlapping->definitions.collections();
    add_project("small");
  });
  reader.reset();
  next.join();
  EXPECT_LT(catalog_.database.log_pages(), 100);
}

TEST_F(CatalogReaders, UpkeepSparesWhatIsNeededOrPinnedAfterItsRelease) {
  auto& database = catalog_.database;
  database.execute_script("PRAGMA foreign_keys = OFF");
  const auto add = [&](const std::string& file, std::optional<VersionKey> parent = {}) {
    return catalog_.versions.add_snapshot({.parent = parent, .layer = {.added = {DataFile{file}}}}, RunKey{1});
  };
  const VersionKey parent = add("parent");
  const std::vector expired{parent, add("shared"), add("pinned"), add("unused")};
  add("child", parent);
  expire(database, expired);
  while (release_versions(database)) {
  }

  add("shared");
  std::vector<DataFile> removed;
  for (FileKey after; remove_files(database, {"pinned"}, after, removed);) {
  }
  for (const auto* file : {"parent", "shared", "pinned"}) EXPECT_TRUE(catalog_.files.is_loose(file)) << file;
  EXPECT_EQ(removed, std::vector{DataFile{"unused"}});
}

}  // namespace
}  // namespace tablecast::catalog
