// A packed file's rows, as stretches of the rows of other files, and how that list is stored.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace tablecast::versions {

struct Span {
  std::int64_t first = 0;  // A row of the source.
  std::int32_t count = 0;
  std::int32_t source = 0;

  bool operator==(const Span&) const = default;
};

// Adds one row, to the last span if it continues that.
void add_row(std::vector<Span>& spans, std::int32_t source, std::int64_t row);

// One zstd frame, with its checksum, of LEB128 numbers: how many spans there are; each one's source; each one's count;
// and how far each starts from the end of the last one of its source, as a zigzag number. Rows in a random order so
// cost little more than the bits that name them.
std::string encode_spans(std::span<const Span> spans);
// Throws `invalid` if it is damaged, or does not add up to `rows`.
std::vector<Span> decode_spans(std::string_view bytes, std::int64_t rows);

}  // namespace tablecast::versions
