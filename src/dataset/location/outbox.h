// The outbox: a table in the location, to which each transaction adds its changes. They wait there until the feed has
// made them durable elsewhere.
//
// Entries are numbered by `seq` in the order of commits, and never change. One with `schema_name` and no rows is a
// *reload*: it tells the feed to read that whole table again. The one without `schema_name` stands for all that has
// been trimmed, and keeps the numbers from starting again.
//
// An entry holds the object before and after. In the embedded file, each of their fields is a column with no type: b0,
// a0, b1, a1 and so on. So a trigger in any client copies doubles and blobs exactly. Servers could not hold that many
// columns, and have each object packed as one text in b0 and a0.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "base/clock.h"
#include "dataset/location/link.h"
#include "dataset/location/stored_row.h"

namespace tablecast::dataset {

// With neither row, it is a reload.
struct RowChange {
  std::size_t slot = 0;
  OwnedRow before;
  OwnedRow after;
};

struct OutboxEntry {
  RowChange change;
  std::string made_by;
  Timestamp made_at;
};

struct OutboxChunk {
  std::vector<OutboxEntry> entries;  // Changes of rows, in the tables that the dataset still has.
  std::vector<Error> unreadable;     // Of those that were left out, as they hold what no object can.
  std::int64_t end = 0;              // The last number that it covers.
};

class Outbox {
 public:
  explicit Outbox(Link& link);

  // Creates the table, or widens it for this many places.
  void prepare(std::size_t places);
  void drop();

  // These two are for the location's one writer, in its transaction.
  void append(std::span<const RowChange> changes, std::string_view made_by, Timestamp time);
  void trim(std::int64_t after, std::int64_t through);

  // The number of the newest entry, which is always the last of its transaction.
  std::int64_t last();
  std::int64_t trimmed_through();
  // The time of an entry, which tells it from one that got its number after a restore. Empty once it is trimmed.
  std::string stamp(std::int64_t seq);
  // The slots to reload.
  std::set<std::size_t> reloads(std::int64_t after, std::int64_t through);
  // The first of these entries, as many as fit in a bounded amount of memory.
  OutboxChunk read(std::int64_t after, std::int64_t through);

 private:
  std::size_t cells_per_side(std::size_t slot);
  std::int64_t number(const std::string& query);
  std::optional<std::size_t> slot_of(const Value& schema_name) const;
  OwnedRow side_of(Row cells, std::size_t slot, std::size_t side);

  Link& link_;
  bool packs_;
  std::string name_;
  std::string select_;
  std::int64_t chunk_entries_ = 16;
};

}  // namespace tablecast::dataset
