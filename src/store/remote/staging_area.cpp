#include "store/remote/staging_area.h"

#include "base/error.h"
#include "base/ids.h"
#include "base/log.h"
#include "base/parallel.h"

namespace tablecast::store {

Staging StagingArea::open(FilePins& pins, const std::stop_token& stop) {
  const auto folder = formatted("{}{}/", root, random_id());
  const Pin pin = pins.pin({folder});
  Pin discarding(pin.get(), [pin, area = shared_from_this()](const void*) { area->discard(pin->front()); });
  return {bucket_.patient(stop), folder, std::move(discarding)};
}

std::optional<std::string> StagingArea::folder_of(std::string_view key) {
  const auto end = key.find('/', root.size());
  if (!key.starts_with(root) || end == std::string_view::npos) return std::nullopt;
  if (!is_random_id(key.substr(root.size(), end - root.size()))) return std::nullopt;
  return std::string(key.substr(0, end + 1));
}

void StagingArea::discard(std::string folder) {
  constexpr std::size_t most_waiting = 10'000;  // Any more are left to gc.
  const Lock lock(mutex_);
  if (folders_.size() < most_waiting) folders_.push_back(std::move(folder));
  discarded_.notify_one();
}

void StagingArea::empty_folders(const std::stop_token& stop) {
  const Bucket bucket = bucket_.patient(stop);
  Lock lock(mutex_);
  while (discarded_.wait(lock, stop, [this]() REQUIRES(mutex_) { return !folders_.empty(); }) &&
         !stop.stop_requested()) {
    const auto folder = std::move(folders_.front());
    folders_.pop_front();
    lock.unlock();
    try {
      const auto objects = bucket.list(folder);
      const auto remove = [&](std::size_t index) { bucket.client().remove(bucket.full_key(objects[index].key)); };
      in_parallel(objects.size(), remove, parallel_transfers);
    } catch (const std::exception& error) {
      if (!stop.stop_requested()) log_error(formatted("{} is left to gc: {}", bucket.uri(folder), error.what()));
    }
    lock.lock();
  }
}

}  // namespace tablecast::store
