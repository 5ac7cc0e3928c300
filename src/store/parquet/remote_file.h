// Reads a table's file that is in a bucket, through DataFile::remote. Most code needs none of this, as ScanReader and
// FileReader take any DataFile.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>

#include "base/files.h"
#include "model/scan.h"

namespace tablecast::store {

struct LocalFile {
  Path path;
  std::shared_ptr<const void> hold;  // Keeps it in the cache.
};

// Safe from any thread.
class RemoteFile {
 public:
  virtual ~RemoteFile() = default;

  // One ranged GET. No checksum covers a range.
  virtual void read(std::int64_t offset, std::span<char> buffer) const = 0;

  // The copy to read instead, if there is one or it pays to download one. It always pays for a file of the store that
  // is small or `is_read_whole`, and never for a staged one.
  virtual std::optional<LocalFile> better_copy(bool is_read_whole) const = 0;

  // The same file for an attempt: its reads sit out an outage for as long as the settings say, or until `stop`.
  virtual std::shared_ptr<const RemoteFile> patient(const std::stop_token& stop) const = 0;

  // Where the cache keeps it, when it does. Nothing for a staged file.
  virtual std::optional<Path> cache_path() const = 0;
};

// Whether a worker wrote it straight to the bucket, and the store has not adopted it yet.
inline bool is_staged(const DataFile& file) { return file.remote && !file.remote->cache_path(); }

// A local file itself, or else a checked copy. Not for a staged file.
inline LocalFile local_copy(const DataFile& file) {
  return file.remote ? file.remote->better_copy(true).value() : LocalFile{from_file_uri(file.uri)};
}

}  // namespace tablecast::store
