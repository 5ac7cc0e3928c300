// Lets a bulk load encode its next rows while the last ones are on their way to the database.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <optional>
#include <string>
#include <thread>

#include "base/mutex.h"
#include "db/session.h"

namespace tablecast::db {

struct Chunk {
  std::string bytes;  // Whole rows.
  std::int64_t rows_before = 0;
  std::int64_t rows = 0;
};

// Reads and encodes rows on a thread of its own, a few chunks ahead of the thread that sends them.
class ChunkStream {
 public:
  using Encoder = std::function<void(std::string& out, Row row)>;

  // A chunk ends with the row that takes it to `chunk_bytes`.
  ChunkStream(RowFeed feed, Encoder encode, std::size_t chunk_bytes);

  // Nothing at the end. Throws what the feed or the encoder threw.
  std::optional<Chunk> next();

 private:
  void produce(const std::stop_token& stop);

  RowFeed feed_;
  Encoder encode_;
  std::size_t chunk_bytes_;

  Mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Chunk> ready_ GUARDED_BY(mutex_);
  bool ended_ GUARDED_BY(mutex_) = false;
  std::exception_ptr failure_ GUARDED_BY(mutex_);
  std::jthread producer_;  // Last, so that it ends before what it uses.
};

}  // namespace tablecast::db
