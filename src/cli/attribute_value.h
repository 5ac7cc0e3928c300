#pragma once

#include <string_view>

#include "base/json.h"

namespace tablecast::cli {

// What `fn state --set NAME=typed` means, in the tagged form of docs/worker-protocol.md: JSON if it is JSON, else
// text. A number that 64 bits would round becomes a big integer or a decimal.
Json parse_attribute_value(std::string_view typed);

}  // namespace tablecast::cli
