// Finds DDL that may have changed a table's existing rows, which leaves no trace in the log. A table's layout is all in
// the server's catalog that decides those rows' values: its columns, their types, its partitions and their files.
//
// The feed's stored position holds a fingerprint of it, so that DDL is also found after the stream was down. One hash
// would not do: a new nullable column, enum label or empty partition must not cost a snapshot. So each list is compared
// only up to the length that it had then.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "connectors/cdc/postgres/position.h"

namespace tablecast::connect::postgres {

struct Layout {
  struct Attribute {
    std::string name;        // Empty if it was dropped.
    std::string definition;  // Empty unless it is captured.
    std::string version;     // Differs after any ALTER of it.
    bool is_filled = false;  // Rows that are older than it have a value.
    bool is_enum = false;
    std::vector<std::string> type_facts;  // Of the user's types in it: their fields, then their labels by age.
    bool is_excluded = false;
  };
  // The table itself, or a partition at any level.
  struct Member {
    std::string link;
    std::string file;
    std::string toast;         // Its TOAST table, if it has one.
    bool began_empty = false;  // It was created as a partition, and not attached.
  };

  std::vector<Attribute> attributes;  // By number.
  std::vector<Member> members;        // By age.
  std::string choices;
};

struct LayoutChange {
  std::string fingerprint;  // Of the layout now. It has no space or semicolon.
  std::string cause;        // Why existing rows may differ, as a clause. Empty if they cannot.
  bool has_new_choices = false;
  std::string exposed;                // A captured column, which had a name that is still excluded.
  bool has_dropped_excluded = false;  // The log may have that column under any name.
  Backlog backlog = Backlog::kept;    // Skipped if today's types cannot read the log from before.
};

// From the `earlier` fingerprint, which may be empty for none. To a mirror, any change of columns counts.
LayoutChange compare(const Layout& layout, std::string_view earlier, bool is_mirror);

// One for each table, all as of one moment.
std::vector<Layout> read_layouts(FeedClient& client, const FeedOptions& options, const Tables& tables);
// Throws `unavailable`, so that the feed starts again, if the catalog no longer says `tables`, or if their rows may
// have changed since `position`. Otherwise brings its fingerprints up to date.
void expect_same_rows(FeedClient& client, const FeedOptions& options, const Tables& tables, Position& position);

}  // namespace tablecast::connect::postgres
