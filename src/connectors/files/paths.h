// The paths that functions give: relative to a base path which they cannot leave, and perhaps with wildcards.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "connectors/files/storage.h"

namespace tablecast::connect {

// `path` without "." parts and doubled slashes. Throws `invalid` if it is absolute, has ".." or names no file.
std::string checked_path(std::string_view path);
// The option `paths`, each one checked.
std::vector<std::string> checked_paths(const JsonObject& options);

bool has_wildcards(std::string_view pattern);
// Throws `invalid` if `**` is only part of a name.
void check_pattern(std::string_view pattern);

// The files that match, oldest first. `*` stands for any characters of one name, `?` for one character, and `**` for
// any number of folders. None starts a hidden name or that of an office program's lock file. A path with no wildcard
// must name a file.
std::vector<StoredFile> find_files(const Storage& storage, const std::string& pattern);

}  // namespace tablecast::connect
