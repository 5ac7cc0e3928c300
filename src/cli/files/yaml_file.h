// Reads YAML or JSON into a plain tree in which scalars stay text. Errors give "file:line", and quote no content.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"

namespace tablecast::cli {

struct YamlNode {
  enum class Kind {
    null,
    text,
    list,
    map,
    // Valid YAML that is probably text in need of quotes: `!word`, or the `b` that a comma split off in `{key: a,b}`.
    misread,
  };

  Kind kind = Kind::null;
  int line = 0;
  std::string key;  // Of an entry in a map. Duplicates are kept.
  std::string text;
  bool is_quoted = false;
  std::vector<YamlNode> children;

  const YamlNode* find(std::string_view name) const;
  std::string text_of(std::string_view name) const;  // Empty if it is absent.
};

// The documents that are not empty. `bytes` may start with a byte-order mark; `file` only names the place.
std::vector<YamlNode> parse_yaml(std::string_view bytes, const Path& file);

}  // namespace tablecast::cli
