// Prints the rows that the server sends as JSON Lines, as they arrive. Both return how many there were.
#pragma once

#include <cstdint>

#include "cli/commands/invocation.h"

namespace tablecast::cli {

std::int64_t print_rows(Invocation& call, const Route& route);
// `request` is the body of POST /sql, without `at`, which comes from the flag.
std::int64_t print_query(Invocation& call, const Json& request);

}  // namespace tablecast::cli
