// Ties one data folder to one key prefix in a bucket. Two folders on a prefix would each take the other's files for
// garbage.
//
// The bucket's `store.json` names the folder's id and a token; the folder's `bucket.json` has the same token. An id
// alone would not do, as a copy of a folder has it too. So each start replaces the token, which shuts out older copies,
// and the folder's record holds its catalog's inode, which gives away a fresh copy.
#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "base/ids.h"
#include "base/mutex.h"
#include "model/home.h"
#include "store/remote/bucket.h"

namespace tablecast::store {

// Thread-safe. The caller holds the data folder's lock.
class Claim {
 public:
  Claim(const Home& home, FolderId folder);

  // The URI of the bucket's prefix that has the folder's files. Nothing while they are in the folder itself.
  std::optional<std::string> place_of_files() const;

  // Throws `invalid`, saying what to do, unless the prefix is this folder's or free for it to take. The first call
  // replaces the token. Later ones ask the bucket again if they last did longer than `trusted` ago.
  void confirm(const Bucket& bucket, std::chrono::seconds trusted = {});
  // Takes the prefix from another copy of this folder, on a person's word that it will never run again.
  void take_over(const Bucket& bucket);
  // Once every file is in the confirmed bucket. From then on the folder's own copies are only a cache.
  void record_move(const Bucket& bucket);

 private:
  struct Record {
    std::string place;
    std::string token;
    std::string next_token;  // Saved before the bucket gets it, so that a crash between the two shuts nobody out.
    std::string inode;
  };
  struct Marker;

  std::optional<Marker> read_marker(const Bucket& bucket) const;
  void check(const Bucket& bucket, const std::optional<Marker>& marker) const REQUIRES(mutex_);
  void replace_token(const Bucket& bucket, const std::optional<Marker>& marker) REQUIRES(mutex_);
  void save() const REQUIRES(mutex_);

  const Path path_;
  const FolderId folder_;
  std::string inode_;
  mutable Mutex mutex_;
  Record record_ GUARDED_BY(mutex_);
  std::optional<std::chrono::steady_clock::time_point> confirmed_ GUARDED_BY(mutex_);
};

}  // namespace tablecast::store
