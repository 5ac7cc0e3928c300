// Our own builder behind the library's parser. The library's takes quadratic time over an object's keys, and copies the
// values so far each time that an object grows.
#pragma once

#include <string_view>

#include "base/json.h"

namespace tablecast {

struct JsonRules {
  Json (*inexact_number)(std::string_view text) = nullptr;  // Stands in for the nearest double.
  bool refuses_repeated_keys = false;                       // Otherwise the last value wins.
};

// Bounds the depth, as copying and printing a value recurse. Its errors quote no value, as that may be a secret.
Json parse_json(std::string_view text, const JsonRules& rules);

}  // namespace tablecast
