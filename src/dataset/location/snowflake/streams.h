// Change capture on Snowflake, with one stream for each table. A stream is Snowflake's record of a table's changes.
//
// A stream forgets its changes when a transaction that read them commits. So they are *drained*, that is moved to the
// outbox, in that very transaction, and are then read like any others.
#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>

#include "dataset/location/link.h"
#include "dataset/location/snowflake/sessions.h"

namespace tablecast::dataset::snowflake {

// What the names of a dataset's own objects of one kind start with.
std::string name_prefix(const LinkPool& pool, std::string_view kind);

class Streams {
 public:
  // The link must be one to Snowflake.
  explicit Streams(Link& link);

  // Outside a transaction. Creates and drops streams to suit the settings. One that was lost is not made anew, as that
  // would hide the loss.
  void align();
  void drop_all();

  // For the one writer, outside a transaction. Throws `diverged` for a stream that is stale or gone, or with `renews`
  // starts it again.
  void check(bool renews);
  // In the writer's transaction.
  void drain();
  // For a migration, outside a transaction. Drains the table's stream if it has a sound one. The `absent` fields have
  // no columns yet.
  void drain_early(std::size_t slot, std::span<const std::size_t> absent);
  // What stands after FROM to read a table as it was when its stream was last drained.
  std::string table_at_offset(std::size_t slot);

 private:
  std::map<std::string, bool> staleness();  // By name.
  void create(std::size_t slot);
  void drain(const ObjectTable& table, const Places& places);

  Link& link_;
  LinkPool& pool_;
  DeferringSession& session_;
};

}  // namespace tablecast::dataset::snowflake
