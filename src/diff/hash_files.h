// 64-bit hashes of the rows of large files, kept beside the store so that a diff need not decode those files again.
//
// They are only a cache. Any may be deleted at any time, and the least recently used are, past a budget.
#pragma once

#include <cstdint>
#include <vector>

#include "diff/workspace.h"
#include "model/scan.h"

namespace tablecast::query {

// Where those of a store's file are, if it has any.
Path hash_file_of(const Path& data_file);

// Makes those that a diff of this frame would make, but downloads nothing for that.
void prepare_hash_files(const Scan& scan, const Workspace& workspace);

// Streams the hash of each row of a frame with no deletions. `workspace` must outlive it.
class StoredHashes {
 public:
  StoredHashes(const Scan& scan, const Workspace& workspace);

  bool has_ended() const { return at_ == buffer_.size(); }
  std::uint64_t hash() const { return buffer_[at_]; }
  std::int64_t row() const { return row_; }
  void advance() {
    ++row_;
    if (++at_ == buffer_.size()) refill();
  }

 private:
  void refill();

  Workspace workspace_;
  Schema schema_;
  std::vector<DataFile> files_;  // Those not yet opened, last first.
  Descriptor file_;
  std::vector<std::uint64_t> buffer_;
  std::size_t at_ = 0;
  std::int64_t row_ = 0;
};

}  // namespace tablecast::query
