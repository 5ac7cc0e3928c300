#include "diff/key_index.h"

#include <algorithm>
#include <bit>
#include <cerrno>

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

namespace tablecast::diff {

KeyIndex::Entry& KeyIndex::add(const HashedRow& row) {
  if (2 * entries_.size() >= slots_.size()) {
    slots_.assign(2 * slots_.size(), 0);
    for (std::size_t place = 0; const auto& entry : entries_) slot_for(entry.row.key) = ++place;
  }
  auto& slot = slot_for(row.key);
  if (slot == 0) {
    entries_.push_back({row});
    slot = entries_.size();
  }
  Entry& entry = entries_[slot - 1];
  ++entry.count;
  return entry;
}

void KeyIndex::add_latest(const HashedRow& row) {
  if (Entry& entry = add(row); entry.row.row < row.row) entry.row = row;
}

KeyIndex::Entry* KeyIndex::find(const Hash& key) {
  const auto slot = slot_for(key);
  return slot == 0 ? nullptr : &entries_[slot - 1];
}

void KeyIndex::clear() {
  entries_.clear();
  std::ranges::fill(slots_, 0);
}

std::size_t& KeyIndex::slot_for(const Hash& key) {
  for (auto at = key.low;; ++at) {
    auto& slot = slots_[at & (slots_.size() - 1)];
    if (slot == 0 || entries_[slot - 1].row.key == key) return slot;
  }
}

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

void Partitions::read(std::size_t index, const std::function<void(std::span<const HashedRow>)>& take) const {
  const Part& part = parts_[index];
  std::vector<HashedRow> rows(part.chunks.empty() ? 0 : rows_per_chunk_);
  for (const auto offset : part.chunks) {
    const auto bytes = static_cast<ssize_t>(rows.size() * sizeof(HashedRow));
    if (::pread(file_.get(), rows.data(), bytes, offset) != bytes) fail_with_errno("Cannot read " + path_.string());
    take(rows);
  }
  take(part.buffer);
}

MappedFile::MappedFile(const Path& path, std::size_t bytes) : bytes_(bytes) {
  const auto file = open_file(path, O_RDWR | O_CREAT | O_EXCL, 0600);
  // Now, as a full disk would later kill the process.
  errno = ::posix_fallocate(file.get(), 0, static_cast<off_t>(bytes));
  start_ = errno == 0 ? ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0) : MAP_FAILED;
  if (start_ == MAP_FAILED) fail_with_errno("Cannot make " + path.string());
}

MappedFile::~MappedFile() { ::munmap(start_, bytes_); }

}  // namespace tablecast::diff
