// The events that one change to an object makes. No I/O.
#pragma once

#include <string>
#include <vector>

#include "connect/change_feed.h"
#include "dataset/definition/dataset_definition.h"
#include "events/topics.h"

namespace tablecast::dataset {

// Adds them to `events`: the notification, then a subscription for each rule that matches. A change of id is told as a
// deletion and a creation.
void add_events(const connect::Change& change, const std::string& dataset, const DatasetDefinition& definition,
                std::vector<events::AddressedEvent>& events);

}  // namespace tablecast::dataset
