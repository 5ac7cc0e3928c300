// The size and checksum that the catalog keeps of each file.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "base/files.h"

struct XXH3_state_s;

namespace tablecast::store {

// Takes the next piece of a file.
using ByteTaker = std::function<void(std::string_view)>;

void read_pieces(const Descriptor& file, const Path& path, const ByteTaker& take);
// Throws `not_found` if it is missing.
void read_pieces(const Path& path, const ByteTaker& take);

class Checksum {
 public:
  Checksum();

  void add(std::string_view piece);
  std::int64_t bytes() const { return bytes_; }
  std::string text() const;

 private:
  std::unique_ptr<XXH3_state_s, void (*)(XXH3_state_s*)> state_;
  std::int64_t bytes_ = 0;
};

}  // namespace tablecast::store
