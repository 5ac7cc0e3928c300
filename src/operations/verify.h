// Reads everything that a data folder or a backup should hold, and says what is not whole. It changes nothing.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "base/json.h"
#include "operations/folder_snapshot.h"
#include "store/parquet/checksum.h"
#include "store/store.h"

namespace tablecast::operations {

// Called often during long work, which it ends by throwing.
using CancelCheck = std::function<void()>;

struct Damage {
  std::string file;  // Within the folder, or an s3:// URI.
  std::string problem;
  std::int64_t affected = 0;                       // How many versions cannot be read without it.
  std::vector<catalog::AffectedVersion> versions;  // The newest of those.
};

struct Findings {
  std::int64_t files = 0;
  std::vector<Damage> damaged;
};

// Where the store's files are read from.
struct StoredFiles {
  std::string place;                                                   // What a report puts before a file's name.
  std::function<void(const DataFile&, const store::ByteTaker&)> read;  // As Store::read.
};

// `store` must outlive it.
StoredFiles files_of(const Home& home, const store::Store& store);
StoredFiles files_in_folder(const Home& home);

Findings verify(const Home& home, FolderSnapshot snapshot, const StoredFiles& files, const CancelCheck& check_cancel);
Json to_json(const Findings& findings);

// What verify() finds outside the store.
std::vector<Damage> check_databases(const Home& home, const FolderSnapshot& snapshot, const CancelCheck& check_cancel);
// And in the inlined and packed files of a catalog that has passed that.
std::vector<Damage> check_contents(const Home& home, const FolderSnapshot& snapshot, const CancelCheck& check_cancel);
// Passes on what `read` gives, and returns how that differs from `expected`: nothing if it is whole.
std::optional<std::string> read_checked(const DataFile& expected,
                                        const std::function<void(const store::ByteTaker&)>& read,
                                        const store::ByteTaker& take);

}  // namespace tablecast::operations
