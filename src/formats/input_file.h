// What all readers of files share: the file to read, its bytes at any offset, and errors that name a line.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/files.h"

namespace tablecast::formats {

// A local file to decode: a user's own, or a copy that was downloaded, unpacked or recoded.
struct InputFile {
  std::string name;  // As the user knows it, for messages.
  Path path;
};

// How an .xls file starts, and any Office file with a password.
constexpr std::string_view old_office_magic = "\xD0\xCF\x11\xE0";

// A fault at a byte of a text file. Only when it is reported is the line worked out.
struct RowError : Error {
  RowError(std::int64_t byte, const std::string& message, Code code = Code::invalid)
      : Error(code, message), offset(byte) {}
  Error at_line_of(const InputFile& file) const;

  std::int64_t offset;
  std::string_view advice;  // A sentence that names options, for the readers that take them.
};

// Throws RowError once the row that starts at `offset` has reached the limit.
void check_row_size(std::int64_t offset, std::size_t bytes);

// Reads at any offset.
class ByteReader {
 public:
  explicit ByteReader(Path path);

  std::int64_t size() const { return size_; }
  // Fills `buffer` unless the file ends first, and returns the count.
  std::size_t read(std::int64_t offset, std::span<char> buffer) const;
  std::string read(std::int64_t offset, std::size_t count) const;

  // Where the line after the one at `offset` starts. `offset` itself if that is far off.
  std::int64_t next_line_start(std::int64_t offset) const;
  // The line, from 1, that holds the byte at `offset`. It reads all before it, so it is for errors only.
  std::int64_t line_at(std::int64_t offset) const;

 private:
  Path path_;
  Descriptor file_;
  std::int64_t size_;
};

}  // namespace tablecast::formats
