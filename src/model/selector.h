// A selector is the part after "@" in an input's name. It says which versions of the table the function gets. Versions
// are numbered from 1 in each table.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "base/ids.h"

namespace tablecast {

struct FromHead {
  std::int64_t back = 0;
  bool operator==(const FromHead&) const = default;
};

struct FromInitial {
  std::int64_t forward = 0;
  bool operator==(const FromInitial&) const = default;
};

using VersionPoint = std::variant<FromHead, FromInitial, VersionId>;

struct Selector {
  enum class Form { one, list, range, unseen, changes };

  Form form = Form::one;
  std::vector<VersionPoint> points{FromHead{}};  // Two for a range; none for `unseen`, which is NEW, and `changes`.

  bool gives_list() const { return form != Form::one && form != Form::changes; }
  bool has_cursor() const { return form == Form::unseen || form == Form::changes; }
  bool operator==(const Selector&) const = default;
};

// Reads what follows the "@".
Selector parse_selector(std::string_view text);

// A table as one reader sees it.
struct History {
  std::int64_t head = 0;    // The newest version that it may see, or 0.
  std::int64_t cursor = 0;  // The newest that its last successful run saw.
  std::function<std::int64_t(const VersionId&)> number_of;
};

// It may lie outside the table.
std::int64_t number_of(const VersionPoint& point, const History& history);

// The numbers of the selected versions, with nothing for each that is absent. For `changes`, the two to compare.
std::vector<std::optional<std::int64_t>> select_versions(const Selector& selector, const History& history);

}  // namespace tablecast
