// Decides whether a change to an object goes to its dataset's subscriptions, to its notifications, to both or to
// neither. docs/datasets.md shows the same table.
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

inline Audience audience_of(WritePath path, Routing routing) {
  // With enableEvents the notification already tells of a unitary write, so a subscription would say it twice.
  return {.subscriptions = routing.subscribes_to_all || (path == WritePath::unitary && !routing.enable_events),
          .notifications = routing.enable_events};
}

}  // namespace tablecast::events
