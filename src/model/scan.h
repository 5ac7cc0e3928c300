// A scan lists the Parquet files that make up one frame (a set of rows), and says how to read them. The frame may be a
// table's version, a source's result or a function's output.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "model/file_pins.h"
#include "model/schema.h"

namespace tablecast {

namespace store {
class RemoteFile;
}  // namespace store

// A Parquet file that never changes.
struct DataFile {
  // How it is kept. See versions/version_files.h.
  enum class Form : std::uint8_t {
    loose,    // As a file of its own in the store.
    inlined,  // As bytes in the catalog.
    packed,   // As spans of other files' rows.
  };

  std::string uri;  // In the catalog, relative to the store, so that a data folder can move.
  std::int64_t rows = 0;
  std::int64_t bytes = 0;  // This and the checksum are known once the file is in the store.
  std::string checksum;
  std::shared_ptr<const store::RemoteFile> remote;  // How to read it, if `uri` is not that of a local file.
  Form form = Form::loose;
  std::shared_ptr<const std::string> content;  // Its bytes, if it is only in memory. FileReader takes it even so.

  bool operator==(const DataFile& other) const {
    return uri == other.uri && rows == other.rows && bytes == other.bytes && checksum == other.checksum;
  }
};

// Drops every row so far whose key is in a `deleted` file, then appends the rows of the `added` files. With no keys,
// each deleted row drops the first row that is equal to it.
struct Layer {
  std::vector<DataFile> added;
  std::vector<DataFile> deleted;  // The very rows that it drops, whole, so that a diff can read these alone.
  std::vector<std::string> keys;

  bool operator==(const Layer&) const = default;
};

struct Scan {
  Schema schema;
  std::vector<Layer> layers;  // Oldest first. None for a frame with no rows.
  std::int64_t rows = 0;
  Pin pin;  // Keeps gc from a version's files.

  bool has_deletions() const {
    return std::ranges::any_of(layers, [](const Layer& layer) { return !layer.deleted.empty(); });
  }

  // Its rows are exactly theirs unless it has deletions.
  std::vector<DataFile> files() const {
    std::vector<DataFile> all;
    for (const auto& layer : layers) all.insert(all.end(), layer.added.begin(), layer.added.end());
    return all;
  }

  static Scan of_files(Schema schema, std::vector<DataFile> files) {
    Scan scan{.schema = std::move(schema)};
    for (const auto& file : files) scan.rows += file.rows;
    if (!files.empty()) scan.layers.push_back({.added = std::move(files)});
    return scan;
  }
};

// Both the added and the deleted.
inline std::vector<DataFile*> files_in(Scan& scan) {
  std::vector<DataFile*> all;
  for (auto& layer : scan.layers) {
    for (auto& file : layer.added) all.push_back(&file);
    for (auto& file : layer.deleted) all.push_back(&file);
  }
  return all;
}

}  // namespace tablecast
