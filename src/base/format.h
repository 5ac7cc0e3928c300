// Builds text from a pattern, as std::format does.
#pragma once

#include <format>
#include <string>
#include <string_view>

namespace tablecast {

std::string format_arguments(std::string_view pattern, std::format_args arguments);

// std::format, with its machinery compiled once. Calling std::format itself adds four seconds to a file's build.
template <typename... Args>
std::string formatted(std::format_string<const Args&...> pattern, const Args&... args) {
  return format_arguments(pattern.get(), std::make_format_args(args...));
}

}  // namespace tablecast
