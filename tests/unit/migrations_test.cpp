#include "catalog/migrations.h"

#include <array>

#include <gtest/gtest.h>

#include "refusal.h"

namespace tablecast::catalog {
namespace {

constexpr std::string_view first = "CREATE TABLE t (a); INSERT INTO t VALUES (7)";

TEST(Migrations, RunOnceAndKeepData) {
  Database database(":memory:");
  migrate(database, std::array{first});
  const std::array<std::string_view, 2> both{first, "ALTER TABLE t ADD b DEFAULT 8"};
  migrate(database, both);
  migrate(database, both);
  EXPECT_EQ(database.value<int>("SELECT sum(a + b) FROM t"), 15);
  EXPECT_EQ(refusal([&] { migrate(database, std::array{first}); }),
            "The data folder has format 2, and this release reads up to 1. Use a later release");
}

TEST(Migrations, AFailedOneChangesNothing) {
  Database database(":memory:");
  migrate(database, std::array{first});
  EXPECT_THROW(migrate(database, std::array<std::string_view, 3>{first, "DELETE FROM t", "nonsense"}), Error);
  EXPECT_EQ(database.value<int>("SELECT a FROM t"), 7);
  EXPECT_EQ(database.value<int>("PRAGMA user_version"), 1);
}

TEST(Migrations, LeaveOtherDatabasesAlone) {
  Database database(":memory:");
  database.execute_script("CREATE TABLE theirs (a)");
  EXPECT_EQ(refusal([&] { migrate(database); }), "The data folder's catalog is some other program's database");
}

}  // namespace
}  // namespace tablecast::catalog
