// Small frames travel inside the messages to and from a worker, as Arrow.
//
// Most of a small hop would otherwise go to Polars setting up to read and write Parquet, and to making a file. The
// server encodes the rows in memory, and remembers the message for the functions that read it next. The catalog stays
// the truth: a message is found only by the checksum that it has for the version.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>

#include "base/mutex.h"
#include "versions/frames.h"

namespace tablecast::workers {

constexpr std::int64_t small_frame_rows = 1000;
constexpr std::size_t small_frame_bytes = 64 << 10;

// Safe from any thread.
class SmallFrames {
 public:
  // Its file is only in memory.
  versions::Frame take(const versions::SentFrame& sent, const ScratchFolder& folder);
  struct Entry {
    Schema schema;
    std::shared_ptr<const versions::SentFrame> sent;
    std::shared_ptr<const std::string> content;
  };

  // Nothing unless the scan is one file that take() made lately.
  std::optional<Entry> find(const Scan& scan) const;

 private:
  void remember(const std::string& checksum, const Entry& entry);

  mutable Mutex mutex_;
  std::map<std::string, Entry> by_checksum_ GUARDED_BY(mutex_);
  std::deque<std::string> oldest_first_ GUARDED_BY(mutex_);
  std::size_t bytes_ GUARDED_BY(mutex_) = 0;
};

}  // namespace tablecast::workers
