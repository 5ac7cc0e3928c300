// An event as CloudEvents 1.0 describes it.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "events/event.h"

namespace tablecast::events {

// All but its data, which is the body, and the type of that. No value is empty.
std::vector<std::pair<std::string, std::string>> cloud_attributes(const StoredEvent& event);

// The JSON of structured mode.
std::string cloud_event_text(const StoredEvent& event);

}  // namespace tablecast::events
