// An open data folder: its catalog, and the store of its tables' files. Also how a folder comes to keep those in a
// bucket. Every caller here holds the data folder's lock.
#pragma once

#include <atomic>
#include <cstdint>
#include <stop_token>

#include "catalog/catalog.h"
#include "engine/disk_reserve.h"
#include "engine/settings.h"
#include "store/store.h"
#include "versions/version_files.h"

namespace tablecast::engine {

// The embedded one if `bucket` is null. Throws `invalid`, saying what to do, if the folder's files are elsewhere.
// A bucket that the folder already uses need not answer yet.
store::Store open_store(const Home& home, catalog::Catalog& catalog, const store::BucketSettings* bucket,
                        const std::stop_token& shutdown);

// Thread-safe.
class DataFolder {
 public:
  DataFolder(Home home, const store::BucketSettings* bucket, const EngineSettings& settings, std::stop_token shutdown);

  const Home& home() const { return home_; }
  catalog::Catalog& catalog() { return catalog_; }
  const store::Store& store() const { return store_; }
  const versions::VersionFiles& files() const { return files_; }
  const DiskReserve& disk() const { return disk_; }
  // Set when the server stops.
  const std::stop_token& shutdown_token() const { return shutdown_; }

  // See server_pause.h. Editor::resume() is what ends it.
  bool is_paused() const { return is_paused_; }
  void end_pause();

 private:
  const Home home_;
  const std::stop_token shutdown_;
  catalog::Catalog catalog_;
  const store::Store store_;
  const versions::VersionFiles files_;
  const DiskReserve disk_;
  std::atomic<bool> is_paused_;
};

struct MovedStore {
  std::string place;
  std::int64_t files = 0;
  std::int64_t bytes = 0;
  std::int64_t uploaded = 0;  // The other files were already there.
};

// Uploads each file that the bucket lacks, and reads every one back. Only then does the folder start to use the bucket,
// so until then nothing has changed, and after a kill another call goes on.
MovedStore move_store(const Home& home, const store::BucketSettings& settings);

struct ClaimedStore {
  std::string place;
  bool has_moved = false;
  std::int64_t missing = 0;  // Files that the catalog names and the bucket lacks.
};

// Takes the bucket over from another copy of the folder.
ClaimedStore claim_store(const Home& home, const store::BucketSettings& settings);

}  // namespace tablecast::engine
