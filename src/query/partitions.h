// One frame's row hashes, split by hash into parts small enough for the processor's cache, and spilled to disk past a
// budget. Equal keys land in the same part, so a whole-frame question can be answered a part at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "query/row_hash.h"
#include "query/workspace.h"

namespace tablecast::query {

struct HashedRow {
  Hash key;
  std::uint64_t content = 0;  // Tells apart two rows that have one key.
  std::int64_t row = 0;
};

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
  // Replaces `rows` with a part's, in the order added. Threads may load parts at the same time.
  void load(std::size_t part, std::vector<HashedRow>& rows) const;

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

// Finds rows of one part by key.
class KeyIndex {
 public:
  static constexpr std::int64_t none = -1;

  // `rows` must outlive its use. Returns a row whose key an earlier one has, and that one, or `none` for both.
  std::pair<std::int64_t, std::int64_t> build(std::span<const HashedRow> rows);
  // The earliest row with this key that has not been taken yet, or null.
  const HashedRow* take(const Hash& key);

 private:
  struct Slot {
    std::int64_t owner = none;  // Some row with this slot's key.
    std::int64_t untaken = none;
  };

  Slot& slot_for(const Hash& key);

  std::span<const HashedRow> rows_;
  std::vector<Slot> slots_;
  std::vector<std::int64_t> next_;  // For each row, the next with its key.
};

}  // namespace tablecast::query
