#include "query/partitions.h"

#include <algorithm>
#include <bit>

#include <fcntl.h>
#include <unistd.h>

namespace tablecast::query {
namespace {

std::size_t part_count(std::int64_t rows) {
  constexpr std::int64_t rows_per_part = 16'384;
  return std::bit_ceil(static_cast<std::size_t>(std::clamp<std::int64_t>(rows / rows_per_part, 1, 8192)));
}

}  // namespace

Partitions::Partitions(std::int64_t expected_rows, const Workspace& workspace)
    : parts_(part_count(expected_rows)),
      rows_per_chunk_(
          std::bit_floor(std::max<std::size_t>(workspace.memory_bytes / sizeof(HashedRow) / parts_.size(), 1))),
      path_(workspace.scratch.new_file(".hashes")) {}

void Partitions::spill(Part& part) {
  if (!file_) {
    file_ = open_file(path_, O_RDWR | O_CREAT | O_EXCL, 0600);
    ::unlink(path_.c_str());
  }
  const std::string_view bytes(reinterpret_cast<const char*>(part.buffer.data()),
                               part.buffer.size() * sizeof(HashedRow));
  write_all(file_, bytes, path_);
  part.chunks.push_back(std::exchange(file_bytes_, file_bytes_ + std::ssize(bytes)));
  part.buffer.clear();
}

void Partitions::load(std::size_t index, std::vector<HashedRow>& rows) const {
  const Part& part = parts_[index];
  rows.resize(part.chunks.size() * rows_per_chunk_ + part.buffer.size());
  HashedRow* next = rows.data();
  for (const auto offset : part.chunks) {
    const auto bytes = static_cast<ssize_t>(rows_per_chunk_ * sizeof(HashedRow));
    if (::pread(file_.get(), next, bytes, offset) != bytes) fail_with_errno("Cannot read " + path_.string());
    next += rows_per_chunk_;
  }
  std::ranges::copy(part.buffer, next);
}

std::pair<std::int64_t, std::int64_t> KeyIndex::build(std::span<const HashedRow> rows) {
  rows_ = rows;
  slots_.assign(std::bit_ceil(2 * rows.size() + 1), {});
  next_.resize(rows.size());
  std::pair repeat(none, none);
  for (auto i = std::ssize(rows) - 1; i >= 0; --i) {
    Slot& slot = slot_for(rows[i].key);
    if (slot.untaken != none) repeat = {rows[slot.untaken].row, rows[i].row};
    next_[i] = slot.untaken;
    slot = {i, i};
  }
  return repeat;
}

const HashedRow* KeyIndex::take(const Hash& key) {
  Slot& slot = slot_for(key);
  return slot.untaken == none ? nullptr : &rows_[std::exchange(slot.untaken, next_[slot.untaken])];
}

KeyIndex::Slot& KeyIndex::slot_for(const Hash& key) {
  for (auto at = key.low;; ++at) {
    Slot& slot = slots_[at & (slots_.size() - 1)];
    if (slot.owner == none || rows_[slot.owner].key == key) return slot;
  }
}

}  // namespace tablecast::query
