#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace tablecast::connect::mysql {

inline void append_little_endian(std::string& out, std::uint64_t number, std::size_t width) {
  for (; width > 0; --width, number >>= 8) out += static_cast<char>(number);
}

}  // namespace tablecast::connect::mysql
