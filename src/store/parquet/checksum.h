// A file's checksum, as the catalog holds it: "xxh3-128:" and the 32 hexadecimal digits of the canonical digest.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "base/files.h"
#include "model/scan.h"

namespace tablecast::store {

// Takes the next piece of a file.
using ByteTaker = std::function<void(std::string_view)>;

// Throws `not_found` if it is missing.
void read_pieces(const Path& path, const ByteTaker& take);

class Checksum {
 public:
  Checksum();

  void add(std::string_view bytes);

  std::int64_t bytes() const { return bytes_; }
  std::string text() const;
  bool matches(const DataFile& file) const { return bytes_ == file.bytes && text() == file.checksum; }

 private:
  std::shared_ptr<void> state_;
  std::int64_t bytes_ = 0;
};

Checksum checksum_of(const Path& path);
Checksum checksum_of_bytes(std::string_view bytes);
bool is_checksum(std::string_view text);

}  // namespace tablecast::store
