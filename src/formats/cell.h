// One value of a text file, before it has a type.
#pragma once

#include <cstdint>
#include <string_view>

namespace tablecast::formats {

// Points into its reader's buffer.
struct Cell {
  const char* data = nullptr;
  std::uint32_t size = 0;
  bool quoted = false;

  static Cell of(std::string_view text) { return {text.data(), static_cast<std::uint32_t>(text.size())}; }

  bool is_null() const { return data == nullptr; }
  std::string_view text() const { return {data, size}; }

  // Padding means nothing around a number, a date or a name.
  std::string_view unpadded() const {
    std::string_view inner = text();
    while (!inner.empty() && inner.front() == ' ') inner.remove_prefix(1);
    while (!inner.empty() && inner.back() == ' ') inner.remove_suffix(1);
    return inner;
  }
};

}  // namespace tablecast::formats
