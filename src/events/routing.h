// Who hears of a change to an object. docs/datasets.md shows the same table.
#pragma once

namespace tablecast::events {

enum class WritePath { unitary, bulk, direct_sql };

// What a dataset's definition says.
struct Routing {
  bool enable_events = false;
  bool subscribes_to_all = false;  // `source: all`

  // Whether changes come from the location's capture, which sees every path and cannot tell them apart.
  bool captures() const { return enable_events || subscribes_to_all; }
};

struct Audience {
  bool subscriptions = false;
  bool notifications = false;  // Of the row. Those of a bulk transaction itself are always sent.
  bool operator==(const Audience&) const = default;
};

Audience audience_of(WritePath path, Routing routing);

}  // namespace tablecast::events
