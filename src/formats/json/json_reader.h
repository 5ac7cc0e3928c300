// Reads files of JSON or JSON Lines into tables, and works out the types of their columns.
#pragma once

#include <span>
#include <vector>

#include "connect/connector.h"
#include "formats/input_file.h"
#include "formats/read_options.h"
#include "model/scan.h"

namespace tablecast::formats {

// One frame for each UTF-8 file, all with one schema: a key that an object lacks is null. It takes two passes, the
// first for the types. `earlier` is as for ValueProfile::type_following.
std::vector<Scan> read_json(const connect::Session& session, std::span<const InputFile> files,
                            const ReadOptions& options, const Schema& earlier);

}  // namespace tablecast::formats
