#include "run/requirements.h"

#include <algorithm>
#include <set>

#include "base/encoding.h"
#include "base/files.h"
#include "base/text.h"

namespace tablecast::run {
namespace {

std::vector<std::string_view> lines_of(std::string_view list) {
  std::vector<std::string_view> lines;
  for (const auto line : split(list, "\n")) {
    const auto text = trim(line.substr(0, line.find(" #")));
    if (!text.empty() && !text.starts_with('#')) lines.push_back(text);
  }
  return lines;
}

// Whatever pip might take for a path. One too many only costs a needless install, so this need not know pip's grammar.
std::set<std::string> possible_paths(std::string_view line) {
  std::set<std::string> paths;
  const auto add = [&](std::string_view text) {
    text = trim(text.substr(0, text.find_first_of("[;#")));
    if (text.starts_with("file:")) text.remove_prefix(std::string_view("file:").size());
    if (!text.empty()) paths.emplace(text);
  };
  add(line);
  if (line.starts_with('-') && line.size() > 2) add(line.substr(2));  // -rbase.txt
  for (const char* quote : {"\"", "'"}) std::ranges::for_each(split(line, quote), add);
  std::string words(line);
  std::ranges::replace_if(words, [](char letter) { return std::string_view("=@\t").contains(letter); }, ' ');
  std::ranges::for_each(split(words, " "), add);
  return paths;
}

bool includes_a_list(std::string_view line) {
  return line.starts_with("-r") || line.starts_with("-c") || line.starts_with("--requirem") ||
         line.starts_with("--constr");
}

// The carried files that pip may read, starting from `first`.
std::set<std::string> files_named(const CodeBundle& bundle, const std::string& first) {
  std::set<std::string> named{first};
  std::set<std::string> lists{first};
  std::set<std::string> seen;
  for (std::vector<std::string> unread{first}; !unread.empty();) {
    const Path list = unread.back();
    unread.pop_back();
    for (const auto line : lines_of(bundle.files.at(list))) {
      for (const auto& written : possible_paths(line)) {
        for (const Path& base : {Path(bundle.folder), list.parent_path()}) {
          std::string path = (base / written).lexically_normal();
          if (path.ends_with('/')) path.pop_back();
          if (bundle.files.contains(path)) {
            named.insert(path);
            if (includes_a_list(line) && lists.insert(path).second) unread.push_back(path);
          }
          if (!seen.insert(path).second) continue;
          const auto inside = path == "." ? "" : path + "/";
          for (auto file = bundle.files.lower_bound(inside);
               file != bundle.files.end() && file->first.starts_with(inside); ++file) {
            named.insert(file->first);
          }
        }
      }
    }
  }
  return named;
}

}  // namespace

std::optional<Requirements> requirements_of(const CodeBundle& bundle) {
  Requirements requirements{bundle.folder};
  const auto list = bundle.files.find(requirements.place());
  if (list == bundle.files.end() || lines_of(list->second).empty()) return std::nullopt;
  // Without the folder's name, so that collections with equal requirements share an environment.
  CodeBundle read;
  for (const auto& path : files_named(bundle, list->first)) {
    read.files[Path(path).lexically_relative(bundle.folder)] = bundle.files.at(path);
  }
  requirements.hash = content_hash(to_archive(read));
  return requirements;
}

}  // namespace tablecast::run
