#pragma once

#include <span>
#include <string_view>

#include "model/scan.h"

namespace tablecast::connect::warehouse {

// A staged file's bytes, read from disk as an upload reaches them.
class MappedFile {
 public:
  explicit MappedFile(const DataFile& file);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return {bytes_.data(), bytes_.size()}; }

 private:
  std::span<char> bytes_;
};

}  // namespace tablecast::connect::warehouse
