// The folder of immutable Parquet files. It knows nothing of tables: the catalog says which files make a version.
#pragma once

#include <span>

#include "base/files.h"
#include "model/scan.h"

namespace tablecast::store {

class Store {
 public:
  explicit Store(const Path& folder);

  // Moves finished local files in under new names, durably, and fills in each one's name, size and checksum.
  // A file listed twice is moved once, and one from locate() only gets its name back. Until the catalog names them,
  // nothing reads them.
  void adopt(std::span<DataFile* const> files) const;

  // A scan from the catalog, with its file names turned into URIs.
  Scan locate(Scan scan) const;

 private:
  Path folder_;
  std::string base_uri_;
};

// Reads the columns in which some values are refused, and throws for the first such value.
void check_values(const Scan& scan);

}  // namespace tablecast::store
