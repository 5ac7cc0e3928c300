// A table's retention rule: which of its versions garbage collection keeps, besides those that something still needs.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>

namespace tablecast {

// With neither set, all of them.
struct Retention {
  std::optional<std::int64_t> count;
  std::optional<std::chrono::seconds> age;

  bool keeps_all() const { return !count && !age; }
};

constexpr std::string_view keep_all = "all";
constexpr std::string_view keep_inherited = "inherit";  // A table follows its collection, and that the project file.

// "all", a count such as "10", or an age such as "30d".
Retention parse_retention(std::string_view text);

}  // namespace tablecast
