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

TEST_F(CatalogReaders, GcSparesWhatIsNeededOrPinnedAfterItsSurvey) {
  auto& database = catalog_.database;
  database.execute_script("PRAGMA foreign_keys = OFF");
  const auto add = [&](const std::string& file, std::optional<VersionKey> parent = {}) {
    return catalog_.versions.add_snapshot({.parent = parent, .layer = {.added = {DataFile{file}}}}, RunKey{1});
  };
  const VersionKey parent = add("parent");
  for (const auto* file : {"shared", "pinned", "unused"}) add(file);
  database.execute("UPDATE versions SET expired = 1");

  const auto use = survey_files(catalog_.readers.read()->database);
  EXPECT_EQ(use.unused_files.size(), 4);
  add("shared", parent);
  mark_dead_files(database, use, {"pinned"});
  for (const auto* file : {"parent", "shared", "pinned"}) EXPECT_TRUE(is_live_file(database, file)) << file;
  EXPECT_FALSE(is_live_file(database, "unused"));
}

}  // namespace
}  // namespace tablecast::catalog
