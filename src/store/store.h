// The immutable Parquet files, in a folder or in a bucket. It knows nothing of tables: the catalog says which files
// make a version.
//
// In a bucket, a located file has an s3:// URI and a DataFile::remote handle, and the folder is a bounded cache. Code
// in the server need not care: ScanReader reads any scan. It downloads, and checks, a file that it will read whole, and
// uses ranged GETs for a footer or some of the columns. An outage throws `unavailable`, after a moment when reading and
// after the settings' patience in the calls that take a stop token.
//
// A worker on this machine:
//
//   const Scan input = store.make_local(scan, stop);    // file:// URIs, good while `input` lives
//   Scan output = scan_of_file(path_that_it_wrote);
//
// Workers on other machines, whose data never passes through the server (see staging.h):
//
//   const Staging staging = store.stage(stop);          // one for each attempt
//   send(staging.share(scan), staging.uri(), staging.access());     // s3:// inputs, where to write, and with what keys
//   Scan output = staging.inspect(name, bytes, checksum);           // for each file that they report
//
// Either way, check_values(output), then adopt() its files, and only then name them in the catalog. An input that comes
// back untouched is the original `scan`, not the copy that the worker got.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <stop_token>

#include "base/files.h"
#include "model/scan.h"
#include "store/parquet/checksum.h"

namespace tablecast::store {

class Bucket;
struct BucketSettings;
class Claim;
class SoundFiles;
class Staging;

// Of the few files that are not Parquet. See versions/spans.h.
constexpr std::string_view spans_extension = ".spans";

struct Freed {
  std::int64_t files = 0;
  std::int64_t bytes = 0;
};

// Thread-safe.
class Store {
 public:
  Store(const Path& folder, FilePins& pins);
  // `claim` says that the files are in `bucket`, so that whatever `folder` holds may be deleted.
  Store(const Path& folder, FilePins& pins, const Bucket& bucket, std::unique_ptr<Claim> claim);
  ~Store();

  bool is_in_bucket() const { return remote_ != nullptr; }

  // Takes finished files in under new names, durably, and fills in each one's name, size and checksum. A local file is
  // moved, or uploaded and left in the cache. A staged one is copied inside the service, if it is still what was
  // inspected. A file listed twice is taken once, and one from locate() only gets its name back. Until the catalog
  // names them, only the pin keeps gc from them.
  Pin adopt(std::span<DataFile* const> files, const std::stop_token& stop) const;

  // A scan from the catalog, with its loose files' names turned into URIs. It reads nothing.
  Scan locate(Scan scan) const;
  bool has_located(const DataFile& file) const { return file.uri.starts_with(base_uri_); }
  // As locate(), for a scan whose rows will be read. Throws `invalid` if one of its local files is damaged or missing.
  Scan open(Scan scan, const std::stop_token& stop = {}) const;

  // A copy whose files are all local, checked, and kept in the cache, past its budget if need be, while the copy lives.
  Scan make_local(Scan scan, const std::stop_token& stop) const;

  // Throws `invalid` unless the store is in a bucket.
  Staging stage(const std::stop_token& stop) const;

  // The bytes of a file as the catalog names it, unchecked, and never from the cache. Throws `not_found` if it is
  // missing.
  void read(const DataFile& file, const ByteTaker& take) const;

  // Of every file in the store.
  std::vector<std::string> names() const;
  Freed remove(const std::vector<std::string>& names) const;
  // Removes the staging folders and multipart uploads that no attempt is using.
  Freed remove_leftovers() const;

 private:
  struct Remote;

  FilePins& pins_;
  Path folder_;
  std::string base_uri_;
  std::unique_ptr<SoundFiles> sound_;
  std::unique_ptr<Remote> remote_;
};

// Whether the store could have given a file this name.
bool is_file_name(std::string_view name);

// Whether `fresh`, of files not yet adopted, is byte for byte what `stored` is.
bool has_same_bytes(const Scan& stored, const Scan& fresh);

// Reads the columns in which some values are refused, and throws for the first such value.
void check_values(const Scan& scan);

}  // namespace tablecast::store
