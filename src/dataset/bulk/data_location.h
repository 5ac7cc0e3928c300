// The folders that a dataset's transactions may use, and the one check that a URI lies in one of them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "model/connection.h"
#include "model/home.h"

namespace tablecast::dataset {

// A folder in which transactions may read and write.
struct DataLocation {
  Connection connection;  // Of a local or S3 file connector.

  bool is_local() const;
  bool operator==(const DataLocation&) const = default;
};

// Reads one entry of `dataLocations`. Relative paths start at `folder`. No I/O but to keep it out of the data folder.
DataLocation parse_data_location(const Json& entry, const Path& folder, const Home& home);

struct DataPlace {
  DataLocation location;  // With the server's own AWS settings, if it has no credentials.
  std::string path;       // Of a folder in it: empty, or ending in "/".
};

// The innermost of `locations` that holds the folder `uri`, after following links. Throws `invalid` if none does.
DataPlace find_data_place(const std::vector<DataLocation>& locations, std::string_view uri, const Home& home);

}  // namespace tablecast::dataset
