// JSON that holds users' data, read so that nothing in it is dropped or changed without a word.
#pragma once

#include <string_view>

#include "base/json.h"

namespace tablecast::api {

// As parse_json(), but it refuses a repeated key, names bad UTF-8, and keeps long numbers (see base/exact_numbers.h).
Json parse_strict_json(std::string_view text);

}  // namespace tablecast::api
