// A transaction's changes to the objects of one table. No row can be locked while it is read, so they are written only
// where each row is still as it was seen. That takes one MERGE, however many they are.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "dataset/location/kept_row.h"
#include "dataset/location/object_table.h"
#include "db/snowflake/client.h"

namespace tablecast::dataset::snowflake {

class PendingEdits {
 public:
  // `packed` is the object as packed_sql gave it. An object that was not seen must not exist. False if the id
  // was seen before: Snowflake enforces no keys.
  bool see(std::string_view id, std::string_view packed);
  // `object` is empty for a removal.
  void set(std::string_view id, connect::sql::Row object);

  // Nothing if no row changes.
  std::optional<connect::snowflake::Step> step(const ObjectTable& table) const;

 private:
  std::map<std::string, std::string, std::less<>> seen_;  // Hashes, by id.
  std::map<std::string, OwnedRow, std::less<>> objects_;
};

}  // namespace tablecast::dataset::snowflake
