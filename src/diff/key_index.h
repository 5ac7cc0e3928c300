// Finds the rows that share a key, by their hashes, in bounded memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "diff/workspace.h"
#include "store/parquet/row_hash.h"

namespace tablecast::diff {

struct HashedRow {
  Hash key;
  std::uint64_t content = 0;  // Tells apart two rows that have one key.
  std::int64_t row = 0;
};

// One frame's row hashes, split by hash into parts small enough for the processor's cache, and spilled to disk past a
// budget. Equal keys land in the same part, so a question about the whole frame can be answered a part at a time.
class Partitions {
 public:
  // Frames to be compared must give the same `expected_rows`.
  Partitions(std::int64_t expected_rows, const Workspace& workspace);

  void add(const HashedRow& row) {
    Part& part = parts_[row.key.high & (parts_.size() - 1)];
    part.buffer.push_back(row);
    if (part.buffer.size() == rows_per_chunk_) spill(part);
  }

  std::size_t count() const { return parts_.size(); }
  // Gives a part's rows in the order added, a few at a time: one key that repeats makes a part of any size. Threads may
  // read at the same time.
  void read(std::size_t part, const std::function<void(std::span<const HashedRow>)>& take) const;

 private:
  struct Part {
    std::vector<HashedRow> buffer;
    std::vector<std::int64_t> chunks;  // Offsets in the file.
  };

  void spill(Part& part);

  std::vector<Part> parts_;
  std::size_t rows_per_chunk_;
  Path path_;
  Descriptor file_;
  std::int64_t file_bytes_ = 0;
};

// The distinct keys among some rows. However often a key repeats, it takes one entry.
class KeyIndex {
 public:
  struct Entry {
    HashedRow row;  // The first with its key, unless the caller puts another.
    std::int64_t count = 0;
    std::int64_t taken = 0;  // For the caller.
  };

  // An entry lasts until the next add.
  Entry& add(const HashedRow& row);
  // Keeps the row with the highest number for its key.
  void add_latest(const HashedRow& row);
  Entry* find(const Hash& key);
  std::span<const Entry> entries() const { return entries_; }
  void clear();

 private:
  std::size_t& slot_for(const Hash& key);

  std::vector<Entry> entries_;
  std::vector<std::size_t> slots_ = std::vector<std::size_t>(64);  // Places in entries_, from 1. At most half are used.
};

// A new file of zeros, as memory. The kernel can write it out and take the pages back.
class MappedFile {
 public:
  MappedFile(const Path& path, std::size_t bytes);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  template <typename T>
  std::span<T> as() const {
    return {static_cast<T*>(start_), bytes_ / sizeof(T)};
  }

 private:
  void* start_;
  std::size_t bytes_;
};

}  // namespace tablecast::diff
