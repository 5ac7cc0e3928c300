#include "store/store.h"

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <unordered_map>

#include <fcntl.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/files.h"
#include "base/ids.h"
#include "base/limits.h"
#include "base/mutex.h"
#include "base/parallel.h"
#include "model/scan.h"
#include "store/file_cache.h"
#include "store/parquet/checksum.h"
#include "store/parquet/column_types.h"
#include "store/parquet/scan_reader.h"
#include "store/remote/bucket.h"
#include "store/remote/claim.h"
#include "store/remote/staging.h"

namespace tablecast::store {
namespace {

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

constexpr std::string_view extension = ".parquet";
// How long a server may go on writing to a store that another copy of its folder has taken over.
constexpr std::chrono::seconds claim_interval{10};  // LIMIT

// A file on its way in.
struct Arrival {
  DataFile from;
  const DataFile* named;
};

Freed total(const std::vector<std::optional<std::int64_t>>& sizes) {
  Freed freed;
  for (const auto bytes : sizes) {
    if (bytes) freed = {freed.files + 1, freed.bytes + *bytes};
  }
  return freed;
}

constexpr std::int64_t least_remembered_bytes = 64 << 10;  // A smaller file takes no longer to read than to look up.
constexpr std::size_t most_remembered = 100'000;

[[noreturn]] void refuse(const Path& path, std::string_view problem) {
  fail(Code::invalid,
       "The store's file {} is {}. Copy it from a backup. To see what it affects: tablecast server verify",
       path.filename().string(), problem);
}

}  // namespace

// Keeps damaged files from being read. Polars and DuckDB would take a changed byte for data, so a file is compared with
// its checksum before any reader gets it. A large one is read again only once the file system says that it was touched.
// Thread-safe.
class SoundFiles {
 public:
  // `file` is as the catalog has it. Throws `invalid` if the one at `path` differs, or is missing.
  void check(const Path& path, const DataFile& file);
  // For a file whose checksum has just been computed.
  void trust(const Path& path);

 private:
  using Stamp = std::tuple<std::int64_t, std::int64_t, std::int64_t>;  // Size, and the time of the last change.

  static Stamp stamp_of(const Path& path);
  void remember(const Path& path, const Stamp& stamp);

  Mutex mutex_;
  std::unordered_map<std::string, Stamp> checked_ GUARDED_BY(mutex_);
};

SoundFiles::Stamp SoundFiles::stamp_of(const Path& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) == 0) return {status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
  if (errno == ENOENT) refuse(path, "missing");
  fail_with_errno("Cannot read " + path.string());
}

void SoundFiles::check(const Path& path, const DataFile& file) {
  const Stamp stamp = stamp_of(path);
  if (const Lock lock(mutex_); checked_.contains(file.uri) && checked_.at(file.uri) == stamp) return;
  if (!checksum_of(path).matches(file)) refuse(path, "damaged");
  remember(path, stamp);
}

void SoundFiles::trust(const Path& path) { remember(path, stamp_of(path)); }

void SoundFiles::remember(const Path& path, const Stamp& stamp) {
  if (std::get<0>(stamp) < least_remembered_bytes) return;
  const Lock lock(mutex_);
  if (checked_.size() >= most_remembered) checked_.clear();
  checked_[path.filename()] = stamp;
}

struct Store::Remote {
  std::shared_ptr<const CachedBucket> files;
  std::unique_ptr<Claim> claim;
  std::shared_ptr<StagingArea> staging;

  void take(const std::vector<Arrival>& arrivals, const std::stop_token& stop) const {
    if (arrivals.empty()) return;
    const Bucket bucket = files->bucket.patient(stop);
    claim->confirm(bucket, claim_interval);
    const auto send = [&](std::size_t index) {
      const auto& [from, named] = arrivals[index];
      const auto key = Bucket::key_of_file(named->uri);
      if (from.remote) return dynamic_cast<const StagedFile&>(*from.remote).copy_to(key);
      const Path path = from_file_uri(from.uri);
      bucket.persist([&] { bucket.upload(path, key); });
      files->cache->put(*named, path);
    };
    in_parallel(arrivals.size(), send, parallel_transfers);
  }

  // Returns its size, if it was there.
  std::optional<std::int64_t> remove(const std::string& name) const {
    const Bucket& bucket = files->bucket;
    const auto key = bucket.full_key(Bucket::key_of_file(name));
    std::optional<net::S3Object> object;
    bucket.persist([&] { object = bucket.client().find(key); });
    bucket.persist([&] { bucket.client().remove(key); });
    files->cache->remove(name);
    return object.transform([](const net::S3Object& found) { return found.bytes; });
  }
};

Store::Store(const Path& folder, FilePins& pins)
    : pins_(pins), folder_(folder), base_uri_(to_file_uri(folder) + "/"), sound_(std::make_unique<SoundFiles>()) {
  create_folders(folder_);
}

Store::Store(const Path& folder, FilePins& pins, const Bucket& bucket, std::unique_ptr<Claim> claim)
    : Store(folder, pins) {
  base_uri_ = bucket.uri(Bucket::key_of_file(""));
  auto cache = std::make_shared<FileCache>(folder_, bucket.settings().cache_bytes);
  remote_ = std::make_unique<Remote>(std::make_shared<CachedBucket>(bucket, std::move(cache)), std::move(claim),
                                     std::make_shared<StagingArea>(bucket));
}

Store::~Store() = default;

Pin Store::adopt(std::span<DataFile* const> files, const std::stop_token& stop) const {
  std::map<std::string, const DataFile*> adopted;
  std::vector<Arrival> arrivals;
  for (DataFile* file : files) {
    if (has_located(*file)) {
      file->uri.erase(0, base_uri_.size());
      file->remote.reset();
      continue;
    }
    const auto [earlier, is_new] = adopted.emplace(file->uri, file);
    if (!is_new) {
      *file = *earlier->second;
      continue;
    }
    arrivals.push_back({*file, file});
    if (!std::exchange(file->remote, nullptr)) {
      const Checksum checksum = checksum_of(from_file_uri(file->uri));
      file->bytes = checksum.bytes();
      file->checksum = checksum.text();
    }
    file->uri = random_id().append(file->uri.ends_with(spans_extension) ? spans_extension : extension);
  }
  std::vector<std::string> names;
  for (const DataFile* file : files) names.push_back(file->uri);
  Pin pin = pins_.pin(std::move(names));
  if (remote_) {
    remote_->take(arrivals, stop);
  } else {
    std::vector<Move> moves;
    for (const auto& [from, named] : arrivals) moves.push_back({from_file_uri(from.uri), folder_ / named->uri});
    publish_files(moves);
    for (const auto& move : moves) sound_->trust(move.to);
  }
  return pin;
}

Scan Store::locate(Scan scan) const {
  for (DataFile* file : files_in(scan)) {
    if (file->form != DataFile::Form::loose) continue;
    if (remote_) file->remote = std::make_shared<CachedFile>(remote_->files, *file);
    file->uri.insert(0, base_uri_);
  }
  return scan;
}

Scan Store::open(Scan scan, const std::stop_token& stop) const {
  if (remote_) return locate(std::move(scan));  // They are checked as they are downloaded.
  for (const DataFile* file : files_in(scan)) {
    if (stop.stop_requested()) fail(Code::canceled, "Stopped");
    if (file->form == DataFile::Form::loose) sound_->check(folder_ / file->uri, *file);
  }
  return locate(std::move(scan));
}

Scan Store::make_local(Scan scan, const std::stop_token& stop) const {
  if (!remote_) return scan;
  const CachedBucket source{remote_->files->bucket.patient(stop), remote_->files->cache};
  auto files = files_in(scan);
  std::erase_if(files, [&](const DataFile* file) { return !has_located(*file); });
  for (DataFile* file : files) file->uri.erase(0, base_uri_.size());
  // Those in the cache come first, so that no download evicts one, and need no threads.
  const auto misses = std::ranges::partition(files, [&](const auto* file) { return source.cache->has(file->uri); });
  const auto hits = files.size() - misses.size();

  const auto held = std::make_shared<std::pair<Pin, std::vector<LocalFile>>>(scan.pin, files.size());
  const auto fetch = [&](std::size_t index) {
    held->second[index] = source.fetch(*files[index]);
    files[index]->uri = to_file_uri(held->second[index].path);
    files[index]->remote.reset();
  };
  in_parallel(hits, fetch, 1);
  in_parallel(misses.size(), [&](std::size_t index) { fetch(hits + index); }, parallel_transfers);
  scan.pin = Pin(held, scan.pin.get());
  return scan;
}

Staging Store::stage(const std::stop_token& stop) const {
  if (!remote_) fail(Code::invalid, "Workers on other machines need a store in a bucket. Set 'store' in settings.yaml");
  remote_->claim->confirm(remote_->files->bucket.patient(stop), claim_interval);
  return remote_->staging->open(pins_, stop);
}

void Store::read(const DataFile& file, const ByteTaker& take) const {
  if (!remote_) return read_pieces(folder_ / file.uri, take);
  const Bucket& bucket = remote_->files->bucket;
  if (!bucket.stream(file, take)) fail(Code::not_found, "There is no object {}{}", base_uri_, file.uri);
}

std::vector<std::string> Store::names() const {
  std::vector<std::string> names;
  if (remote_) {
    const auto folder = Bucket::key_of_file("");
    remote_->claim->confirm(remote_->files->bucket);
    for (const auto& object : remote_->files->bucket.list(folder)) names.push_back(object.key.substr(folder.size()));
  } else {
    for (const auto& entry : std::filesystem::directory_iterator(folder_)) names.push_back(entry.path().filename());
  }
  std::erase_if(names, std::not_fn(is_file_name));
  return names;
}

Freed Store::remove(const std::vector<std::string>& names) const {
  std::vector<std::optional<std::int64_t>> sizes(names.size());
  if (remote_) {
    remote_->claim->confirm(remote_->files->bucket);
    in_parallel(names.size(), [&](std::size_t i) { sizes[i] = remote_->remove(names[i]); }, parallel_transfers);
    return total(sizes);
  }
  for (std::size_t i = 0; i < names.size(); ++i) {
    std::error_code taken_by_another_gc;
    const auto bytes = file_size(folder_ / names[i], taken_by_another_gc);
    if (std::filesystem::remove(folder_ / names[i])) sizes[i] = static_cast<std::int64_t>(bytes);
  }
  return total(sizes);
}

Freed Store::remove_leftovers() const {
  if (!remote_) return {};
  const Bucket& bucket = remote_->files->bucket;
  // Listed first: whatever is here was pinned before it came.
  auto uploads = bucket.unfinished_uploads();
  const auto objects = bucket.list(std::string(StagingArea::root));
  const auto pinned = pins_.pinned();
  remote_->claim->confirm(bucket);
  const auto is_abandoned = [&](const std::string& key) {
    if (const auto folder = StagingArea::folder_of(key)) return !pinned.contains(*folder);
    const std::string name = Path(key).filename();
    return key == Bucket::key_of_file(name) && is_file_name(name) && !pinned.contains(name);
  };
  for (auto& upload : uploads) {
    if (is_abandoned(upload.key)) bucket.client().abort({bucket.full_key(upload.key), upload.id});
  }
  std::vector<std::optional<std::int64_t>> sizes(objects.size());
  const auto remove = [&](std::size_t index) {
    if (!is_abandoned(objects[index].key)) return;
    bucket.persist([&] { bucket.client().remove(bucket.full_key(objects[index].key)); });
    sizes[index] = objects[index].bytes;
  };
  in_parallel(objects.size(), remove, parallel_transfers);
  return total(sizes);
}

bool is_file_name(std::string_view name) {
  const auto dot = std::min(name.find('.'), name.size());
  return (name.substr(dot) == extension || name.substr(dot) == spans_extension) && is_random_id(name.substr(0, dot));
}

bool has_same_bytes(const Scan& stored, const Scan& fresh) {
  if (stored.schema != fresh.schema || stored.has_deletions() || fresh.has_deletions()) return false;
  return std::ranges::equal(stored.files(), fresh.files(), [](const DataFile& known, const DataFile& other) {
    if (!other.checksum.empty()) return other.checksum == known.checksum;
    if (other.content) return checksum_of_bytes(*other.content).matches(known);
    const Path path = from_file_uri(other.uri);
    return std::cmp_equal(file_size(path), known.bytes) && checksum_of(path).matches(known);
  });
}

void check_values(const Scan& scan) {
  if (!std::ranges::any_of(scan.schema, has_refused_values, &Column::type)) return;
  Scan narrow = scan;
  std::erase_if(narrow.schema, [](const Column& column) { return !has_refused_values(column.type); });
  for (ScanReader reader(std::move(narrow)); reader.next();) {
  }
}

}  // namespace tablecast::store
