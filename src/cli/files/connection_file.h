// Connection files, as docs/connections.md describes them. A dataset file can stand wherever one does.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"
#include "base/json.h"

namespace tablecast::cli {

struct ConnectionFile {
  Path path;
  std::string request;  // JSON, with its secrets in the clear.
};

// Reads the environment variables that the file names. It may be a pipe.
ConnectionFile read_connection_file(const Path& path);

// As the API takes it.
Json to_request(const ConnectionFile& file);

// "mysql:MySQLDest" as a file spells it, and back. Text that is not spelled so comes back unchanged.
std::string to_file_type(std::string_view type);
std::string from_file_type(std::string_view spelled);

// Whether a file is meant to define a connection or dataset, and so may hold secrets, even if it is broken.
bool is_definition(const Path& path, std::string_view content);
// Such a file may hold a secret too.
bool is_topic_definition(const Path& path, std::string_view content);

// The local files and folders that a file points to. It needs none of the file's secrets, and a broken file points
// nowhere.
std::vector<Path> local_places_of(const Path& path);

}  // namespace tablecast::cli
