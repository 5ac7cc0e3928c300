#pragma once

#include "store/file_cache.h"
#include "store/remote/bucket.h"

namespace tablecast::store {

// A bucket and its cache.
struct CachedBucket {
  Bucket bucket;
  std::shared_ptr<FileCache> cache;

  // `file.uri` is its name in the store.
  LocalFile fetch(const DataFile& file) const;
};

// A file of the store, read through the cache.
class CachedFile final : public RemoteFile {
 public:
  CachedFile(std::shared_ptr<const CachedBucket> source, DataFile named)
      : source_(std::move(source)), file_(std::move(named)) {}

  void read(std::int64_t offset, std::span<char> buffer) const override;
  std::optional<LocalFile> better_copy(bool is_read_whole) const override;
  std::shared_ptr<const RemoteFile> patient(const std::stop_token& stop) const override;
  std::optional<Path> cache_path() const override { return source_->cache->path_of(file_.uri); }

 private:
  std::shared_ptr<const CachedBucket> source_;
  DataFile file_;
};

}  // namespace tablecast::store
