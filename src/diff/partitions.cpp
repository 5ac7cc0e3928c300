#include "diff/partitions.h"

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

}  // namespace tablecast::query
