#pragma once

#include <string>
#include <vector>

#include "base/json.h"
#include "model/schema.h"

namespace tablecast::connect {

struct MessageSchema {
  Schema columns;
  std::vector<std::string> required;
};

// From {"columns": {name: type}} or {"json_schema": ...}. Of a JSON Schema it refuses what it would not enforce.
MessageSchema parse_message_schema(const JsonObject& json);

}  // namespace tablecast::connect
