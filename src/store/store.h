// The folder of immutable Parquet files. It knows nothing of tables: the catalog says which files make a version.
#pragma once

#include <span>

#include "base/files.h"
#include "model/scan.h"
#include "store/checksum.h"

namespace tablecast::store {

class Store {
 public:
  Store(const Path& folder, FilePins& pins);

  // Moves finished local files in under new names, durably, and fills in each one's name, size and checksum.
  // A file listed twice is moved once, and one from locate() only gets its name back. Until the catalog names them,
  // only the pin keeps gc from them.
  Pin adopt(std::span<DataFile* const> files) const;

  // A scan from the catalog, with its file names turned into URIs.
  Scan locate(Scan scan) const;

  // The bytes of a file as the catalog names it, unchecked. Throws `not_found` if it is missing.
  void read(const DataFile& file, const ByteTaker& take) const;

  // Of every file in the folder.
  std::vector<std::string> names() const;

 private:
  FilePins& pins_;
  Path folder_;
  std::string base_uri_;
};

// Whether `fresh`, of files not yet adopted, is byte for byte what `stored` is.
bool has_same_bytes(const Scan& stored, const Scan& fresh);

// Reads the columns in which some values are refused, and throws for the first such value.
void check_values(const Scan& scan);

}  // namespace tablecast::store
