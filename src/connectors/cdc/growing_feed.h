// Wraps a change feed whose source has decimals of no fixed size, such as PostgreSQL's plain `numeric`. Such a
// "growing" decimal gets a type that fits the values seen so far, and a wider one when a later value needs it.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "connect/change_feed.h"

namespace tablecast::connect::cdc {

// Gives each growing decimal that `feed` describes a type that holds its values, and describes its table anew when one
// outgrows that. A column that has become text stays so until a snapshot. `tables` names each slot, for the notes.
std::unique_ptr<ChangeFeed> with_growing_types(std::unique_ptr<ChangeFeed> feed, std::vector<std::string> tables);

}  // namespace tablecast::connect::cdc
