// The bucket's `staging/`: hands out its folders, and empties each when its attempt is done with it.
#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <optional>
#include <thread>

#include "base/mutex.h"
#include "store/remote/staging.h"

namespace tablecast::store {

// Thread-safe. Create it with make_shared.
class StagingArea : public std::enable_shared_from_this<StagingArea> {
 public:
  static constexpr std::string_view root = "staging/";

  explicit StagingArea(Bucket bucket) : bucket_(std::move(bucket)) {}

  // The folder's key is pinned for as long as it is in use.
  Staging open(FilePins& pins, const std::stop_token& stop);

  // The attempt's folder that `key` lies in, if any.
  static std::optional<std::string> folder_of(std::string_view key);

 private:
  void discard(std::string folder);
  void empty_folders(const std::stop_token& stop);

  const Bucket bucket_;
  Mutex mutex_;
  std::condition_variable_any discarded_;
  std::deque<std::string> folders_ GUARDED_BY(mutex_);
  std::jthread thread_{[this](const std::stop_token& stop) { empty_folders(stop); }};  // Keeps this out of a hop.
};

}  // namespace tablecast::store
