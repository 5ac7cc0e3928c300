#include "events/routing.h"

namespace tablecast::events {

Audience audience_of(WritePath path, Routing routing) {
  // With enableEvents the notification already tells of a unitary write, so a subscription would say it twice.
  return {.subscriptions = routing.subscribes_to_all || (path == WritePath::unitary && !routing.enable_events),
          .notifications = routing.enable_events};
}

}  // namespace tablecast::events
