// A table's key columns: finding them, hashing them, and checking that they are unique and not null.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "diff/workspace.h"
#include "model/scan.h"
#include "store/parquet/row_hash.h"

namespace tablecast::diff {

// Throws `invalid` for a name that the schema lacks.
std::vector<int> key_positions(const Schema& schema, const std::vector<std::string>& keys);

// The same frame with only these columns.
Scan only_keys(const Scan& scan, const std::vector<std::string>& keys);

// Gives `take` the hash of each row's key, in order. Throws `invalid`, naming the row, if a key is null.
void hash_keys(const Scan& scan, const std::vector<std::string>& keys, const Workspace& workspace,
               const std::function<void(const Hash&)>& take);

// Throws `invalid`, naming the rows and the value, if a key is null or repeats.
void check_keys(const Scan& scan, const std::vector<std::string>& keys, const Workspace& workspace);

// "id = 7, region = \"north\"", for a frame of only keys.
std::string describe_key(const Scan& keys, std::int64_t row);

}  // namespace tablecast::diff
