// Turns an enum into its name and back, from one list of names.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "base/error.h"

namespace tablecast {

// The names of an enum's values, in their order.
template <typename Enum, std::size_t Size>
struct EnumNames {
  std::string_view what;
  std::array<std::string_view, Size> names;

  std::string_view name(Enum value) const { return names.at(std::to_underlying(value)); }

  Enum parse(std::string_view text) const {
    const auto found = std::ranges::find(names, text);
    if (found == names.end()) fail(Code::invalid, "'{}' is not a {}", text, what);
    return static_cast<Enum>(found - names.begin());
  }
};

}  // namespace tablecast
