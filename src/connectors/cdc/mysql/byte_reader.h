// The only way in which the decoders touch a log's bytes, so that none can read past an event's end.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/error.h"

namespace tablecast::connect::mysql {

// `diverged`, as only a new snapshot gets past it.
[[noreturn]] inline void damaged(std::string_view what) { fail(Code::diverged, "The binary log is damaged: {}", what); }

class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  bool empty() const { return rest_.empty(); }
  std::string_view rest() const { return rest_; }

  std::string_view take(std::uint64_t count) {
    if (count > rest_.size()) damaged("an event ends too soon");
    const auto taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  std::uint8_t byte() { return static_cast<std::uint8_t>(take(1)[0]); }

  std::uint64_t big_endian(std::size_t width) {
    std::uint64_t number = 0;
    for (const unsigned char digit : take(width)) number = number << 8 | digit;
    return number;
  }

  std::uint64_t little_endian(std::size_t width) {
    const auto digits = take(width);
    std::uint64_t number = 0;
    while (width > 0) number = number << 8 | static_cast<unsigned char>(digits[--width]);
    return number;
  }

  // The client protocol's integer of one, three, four or nine bytes.
  std::uint64_t packed() {
    const auto first = byte();
    if (first < 252) return first;
    return little_endian(first == 252 ? 2 : first == 253 ? 3 : 8);
  }

  std::string_view packed_bytes() { return take(packed()); }

 private:
  std::string_view rest_;
};

}  // namespace tablecast::connect::mysql
