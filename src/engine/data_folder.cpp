#include "engine/data_folder.h"

#include <algorithm>
#include <atomic>
#include <set>

#include "base/error.h"
#include "base/log.h"
#include "base/parallel.h"
#include "engine/scheduling/server_pause.h"
#include "store/parquet/checksum.h"
#include "store/remote/claim.h"

namespace tablecast::engine {
namespace {

using store::Bucket;

std::set<std::string> keys_of_files(const Bucket& bucket) {
  std::set<std::string> keys;
  for (auto& object : bucket.list(Bucket::key_of_file(""))) keys.insert(std::move(object.key));
  return keys;
}

void read_back(const Bucket& bucket, const DataFile& file) {
  bucket.download(file, [](std::string_view /*unused*/) {});
}

bool is_sound(const Bucket& bucket, const DataFile& file) {
  try {
    read_back(bucket, file);
    return true;
  } catch (const Error& error) {
    if (error.code() != Code::invalid) throw;
    return false;
  }
}

void upload(const Bucket& bucket, const Path& path, const DataFile& file) {
  if (!store::checksum_of(path).matches(file)) {
    fail(Code::invalid, "{} is damaged. Restore it, or delete its table and run gc, and then move again",
         path.string());
  }
  bucket.persist([&] { bucket.upload(path, Bucket::key_of_file(file.uri)); });
  read_back(bucket, file);
}

}  // namespace

store::Store open_store(const Home& home, catalog::Catalog& catalog, const store::BucketSettings* settings,
                        const std::stop_token& shutdown) {
  auto claim = std::make_unique<store::Claim>(home, catalog.folder);
  const auto place = claim->place_of_files();
  if (settings == nullptr) {
    if (!place) return {home.store(), catalog.pins};
    fail(Code::invalid, "This data folder's files are in {}, but {} has no 'store'. Put it back", *place,
         home.settings().string());
  }
  const Bucket bucket(*settings, shutdown);
  if (!place && catalog.files.loose_size().files > 0) {
    fail(Code::invalid,
         "The settings name the store {}, but this data folder's files are not there yet. Move them with: tablecast "
         "server move-store",
         bucket.uri());
  }
  try {
    claim->confirm(bucket);
  } catch (const Error& error) {
    if (!error.is_passing() || place != bucket.uri()) throw;
    log_error(formatted("Starting without the store, which must answer before anything commits. {}", error.what()));
  }
  if (!place) claim->record_move(bucket);
  return {home.store(), catalog.pins, bucket, std::move(claim)};
}

DataFolder::DataFolder(Home home, const store::BucketSettings* bucket, const EngineSettings& settings,
                       std::stop_token shutdown)
    : home_(std::move(home)),
      shutdown_(std::move(shutdown)),
      catalog_(home_),
      store_(open_store(home_, catalog_, bucket, shutdown_)),
      files_(catalog_.files, store_, home_, settings.inline_bytes),
      disk_(home_, settings.reserve_bytes),
      is_paused_(starts_paused(home_)) {}

void DataFolder::end_pause() {
  record_resume(home_);
  is_paused_ = false;
}

MovedStore move_store(const Home& home, const store::BucketSettings& settings) {
  catalog::Catalog catalog(home);
  const Bucket at_once(settings, {});
  const Bucket bucket = at_once.patient({});
  store::Claim claim(home, catalog.folder);
  claim.confirm(at_once);
  const auto files = catalog.files.loose();
  const auto present = keys_of_files(bucket);
  std::atomic<std::int64_t> uploaded = 0;
  const auto move = [&](std::size_t index) {
    const DataFile& file = files[index];
    if (!present.contains(Bucket::key_of_file(file.uri)) || !is_sound(bucket, file)) {
      upload(bucket, home.store() / file.uri, file);
      ++uploaded;
    }
  };
  in_parallel(files.size(), move, store::parallel_transfers);
  claim.confirm(bucket);
  claim.record_move(bucket);
  MovedStore moved{bucket.uri(), std::ssize(files), 0, uploaded};
  for (const auto& file : files) moved.bytes += file.bytes;
  return moved;
}

ClaimedStore claim_store(const Home& home, const store::BucketSettings& settings) {
  catalog::Catalog catalog(home);
  const Bucket bucket(settings, {});
  store::Claim claim(home, catalog.folder);
  const auto place = claim.place_of_files();
  const auto files = catalog.files.loose();
  const auto present = keys_of_files(bucket);
  const auto missing = std::ranges::count_if(
      files, [&](const DataFile& file) { return !present.contains(Bucket::key_of_file(file.uri)); });
  if (place && missing > 0 && missing == std::ssize(files)) {
    fail(Code::invalid, "{} has none of this data folder's files, which were last in {}", bucket.uri(), *place);
  }
  claim.take_over(bucket);
  return {bucket.uri(), place.has_value(), missing};
}

}  // namespace tablecast::engine
