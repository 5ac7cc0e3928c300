// Dataset files, as docs/datasets.md describes them. This only turns one into JSON; the server checks what it says.
#pragma once

#include <vector>

#include "base/json.h"
#include "cli/files/definition_file.h"

namespace tablecast::cli {

// {type, spec, secrets, lines}. The last gives the line of each part of the spec, for the server's errors.
Json dataset_request(const DefinitionFile& file);

// The local folders among its dataLocations.
std::vector<Path> data_locations_of(const DefinitionFile& file);

}  // namespace tablecast::cli
