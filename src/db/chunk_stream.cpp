#include "db/chunk_stream.h"

namespace tablecast::db {

ChunkStream::ChunkStream(RowFeed feed, Encoder encode, std::size_t chunk_bytes)
    : feed_(std::move(feed)), encode_(std::move(encode)), chunk_bytes_(chunk_bytes) {
  producer_ = std::jthread([this](const std::stop_token& stop) {
    std::exception_ptr failure;
    try {
      produce(stop);
    } catch (...) {
      failure = std::current_exception();
    }
    const Lock lock(mutex_);
    failure_ = failure;
    ended_ = true;
    changed_.notify_all();
  });
}

void ChunkStream::produce(const std::stop_token& stop) {
  constexpr std::size_t chunks_ahead = 4;
  std::int64_t rows = 0;
  for (Row row = feed_(); !row.empty();) {
    Chunk chunk{.rows_before = rows};
    for (; !row.empty() && chunk.bytes.size() < chunk_bytes_; row = feed_(), ++chunk.rows) encode_(chunk.bytes, row);
    rows += chunk.rows;
    Lock lock(mutex_);
    if (!changed_.wait(lock, stop, [&]() REQUIRES(mutex_) { return ready_.size() < chunks_ahead; })) return;
    ready_.push_back(std::move(chunk));
    changed_.notify_all();
  }
}

std::optional<Chunk> ChunkStream::next() {
  Lock lock(mutex_);
  changed_.wait(lock, [&]() REQUIRES(mutex_) { return ended_ || !ready_.empty(); });
  if (failure_) std::rethrow_exception(failure_);
  if (ready_.empty()) return std::nullopt;
  auto chunk = std::move(ready_.front());
  ready_.pop_front();
  changed_.notify_all();
  return chunk;
}

}  // namespace tablecast::db
