#include "formats/input_file.h"

#include <algorithm>
#include <cerrno>

#include <fcntl.h>
#include <unistd.h>

#include "base/error.h"
#include "base/limits.h"

namespace tablecast::formats {

Error RowError::at_line_of(const InputFile& file) const {
  return at(formatted("{}, line {}", file.name, ByteReader(file.path).line_at(offset)));
}

void check_row_size(std::int64_t offset, std::size_t bytes) {
  if (bytes < limits::file_row_bytes) return;
  const auto mebibytes = limits::file_row_bytes / limits::mebibyte;
  throw RowError(offset, formatted("The row is over the limit of {} MiB. Is a quote left open?", mebibytes),
                 Code::too_large);
}

ByteReader::ByteReader(Path path)
    : path_(std::move(path)), file_(open_file(path_, O_RDONLY)), size_(::lseek(file_.get(), 0, SEEK_END)) {
  if (size_ < 0) fail_with_errno("Cannot read " + path_.string());
}

std::size_t ByteReader::read(std::int64_t offset, std::span<char> buffer) const {
  std::int64_t filled = 0;
  while (filled < std::ssize(buffer)) {
    const auto count = ::pread(file_.get(), buffer.data() + filled, buffer.size() - filled, offset + filled);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) fail_with_errno("Cannot read " + path_.string());
    filled += std::max<std::int64_t>(count, 0);
  }
  return filled;
}

std::string ByteReader::read(std::int64_t offset, std::size_t count) const {
  std::string bytes(std::min<std::size_t>(count, std::max<std::int64_t>(size_ - offset, 0)), '\0');
  bytes.resize(read(offset, bytes));
  return bytes;
}

std::int64_t ByteReader::next_line_start(std::int64_t offset) const {
  constexpr std::size_t window = 64 * 1024;
  const auto text = read(offset, window);
  const auto line_end = text.find_first_of("\r\n");
  if (line_end == std::string::npos) return offset;
  return offset + static_cast<std::int64_t>(line_end) + (text.compare(line_end, 2, "\r\n") == 0 ? 2 : 1);
}

std::int64_t ByteReader::line_at(std::int64_t offset) const {
  std::int64_t line = 1;
  char previous = 0;
  for (std::int64_t at = 0; at < offset; at += limits::mebibyte) {
    for (const char c : read(at, std::min<std::size_t>(limits::mebibyte, offset - at))) {
      if (c == '\r' || (c == '\n' && previous != '\r')) ++line;
      previous = c;
    }
  }
  return line;
}

}  // namespace tablecast::formats
