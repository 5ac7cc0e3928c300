#include "store/cached_file.h"

#include <fcntl.h>

#include "base/limits.h"

namespace tablecast::store {

LocalFile CachedBucket::fetch(const DataFile& file) const {
  const auto download = [&](const Path& path) {
    const auto target = open_file(path, O_WRONLY | O_CREAT | O_TRUNC);
    bucket.download(file, [&](std::string_view bytes) { write_all(target, bytes, path); });
  };
  return cache->get(file, download, bucket.stop());
}

void CachedFile::read(std::int64_t offset, std::span<char> buffer) const {
  const Bucket& bucket = source_->bucket;
  const net::S3Object object{.key = bucket.full_key(Bucket::key_of_file(file_.uri))};
  bucket.persist([&] {
    if (!bucket.read(object, offset, buffer)) bucket.fail_as_missing(file_.uri);
  });
  source_->cache->count_ranged_read(file_.uri, std::ssize(buffer));
}

std::shared_ptr<const RemoteFile> CachedFile::patient(const std::stop_token& stop) const {
  return std::make_shared<CachedFile>(std::make_shared<CachedBucket>(source_->bucket.patient(stop), source_->cache),
                                      file_);
}

std::optional<LocalFile> CachedFile::better_copy(bool is_read_whole) const {
  constexpr std::int64_t small_bytes = 4 * limits::mebibyte;  // One request then beats several.
  const FileCache& cache = *source_->cache;
  if (is_read_whole || file_.bytes <= small_bytes || cache.has(file_.uri) || cache.is_worth_copying(file_)) {
    return source_->fetch(file_);
  }
  return std::nullopt;
}

}  // namespace tablecast::store
