#include "workers/requirements.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <set>

#include "base/encoding.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "base/unicode.h"

namespace tablecast::workers {
namespace {

std::vector<std::string_view> lines_of(std::string_view list) {
  std::vector<std::string_view> lines;
  for (const auto line : split(list, "\n")) {
    const auto text = trim(line.substr(0, line.find(" #")));
    if (!text.empty() && !text.starts_with('#')) lines.push_back(text);
  }
  return lines;
}

std::string text_of(const CodeBundle& bundle, const std::string& path) {
  return at_place(path, [&] { return replace_all(decode_text_file(bundle.files.at(path)), "\r\n", "\n"); });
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

struct NamedFiles {
  std::set<std::string> all;
  std::set<std::string> lists;  // Of requirements or constraints.
};

// The carried files that pip may read, starting from `first`.
NamedFiles files_named(const CodeBundle& bundle, const std::string& first) {
  std::set<std::string> named{first};
  std::set<std::string> lists{first};
  std::set<std::string> seen;
  for (std::vector<std::string> unread{first}; !unread.empty();) {
    const Path list = unread.back();
    unread.pop_back();
    const auto text = replace_all(text_of(bundle, list), "\\\n", "");
    for (const auto line : lines_of(text)) {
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
  return {std::move(named), std::move(lists)};
}

// Anything but nothing, or a ${VARIABLE} that pip fills in.
bool is_written_out(std::string_view value) {
  return !value.empty() && !(value.starts_with("${") && value.find('}') == value.size() - 1);
}

// `address` is what follows "://".
bool has_secret_login(std::string_view address, bool is_ssh) {
  const auto authority = address.substr(0, address.find_first_of("/?#"));
  if (const auto at = authority.rfind('@'); at != std::string_view::npos) {
    const auto login = authority.substr(0, at);
    const auto user = login.substr(0, login.find(':'));
    const auto password = login.substr(std::min(user.size() + 1, login.size()));
    // With no password, or with GitHub's stand-in for one, the user is a token.
    if (password.empty() || password == "x-oauth-basic") return !is_ssh && is_written_out(user);
    return is_written_out(password);
  }
  // A password with a bare '/', '?' or '#' stands where the port would.
  const auto colon = authority.rfind(':');
  if (colon == std::string_view::npos || authority.ends_with(']') || !address.contains('@')) return false;
  const auto port = authority.substr(colon + 1);
  return !parse_integer(port) && (port.empty() || is_written_out(port));
}

bool has_secret_parameter(std::string_view address) {
  constexpr std::array telling{"token", "key", "secret", "sig", "pass", "pwd", "credential", "auth", "jwt"};
  address = address.substr(0, address.find('#'));
  if (!address.contains('?')) return false;
  return std::ranges::any_of(split(address.substr(address.find('?') + 1), "&"), [&](std::string_view parameter) {
    const auto name = to_lower(parameter.substr(0, parameter.find('=')));
    return std::ranges::any_of(telling, [&](const char* word) { return name.contains(word); }) &&
           is_written_out(parameter.substr(std::min(name.size() + 1, parameter.size())));
  });
}

bool has_credentials(std::string_view line) {
  const auto pieces = split(line, "://");
  for (std::size_t i = 1; i < pieces.size(); ++i) {
    auto address = pieces[i].substr(0, pieces[i].find_first_of(" \t"));
    address = address.substr(0, address.find_last_not_of("\"',;]") + 1);
    if (has_secret_login(address, pieces[i - 1].ends_with("ssh")) || has_secret_parameter(address)) return true;
  }
  return false;
}

// Comments count, as they are stored too.
void check_addresses(const std::string& path, std::string_view text) {
  std::string line;
  int number = 0;
  for (const auto piece : split(text, "\n")) {
    ++number;
    line += piece;
    const bool goes_on = line.ends_with('\\');
    if (goes_on) line.pop_back();
    if (!goes_on && has_credentials(line)) {
      fail(Code::invalid,
           "{}:{}: An address here holds a password or token, which would be stored and backed up unencrypted. Write "
           "${{PIP_SHOP_TOKEN}} in its place, or any name that starts with PIP_, and start the server with that "
           "variable. Or move the address to the server's pip.conf",
           path, number);
    }
    if (!goes_on) line.clear();
  }
}

}  // namespace

std::optional<Requirements> requirements_of(const CodeBundle& bundle) {
  Requirements requirements{bundle.folder};
  const auto list = bundle.files.find(requirements.place());
  if (list == bundle.files.end() || lines_of(list->second).empty()) return std::nullopt;
  // Without the folder's name, so that collections with equal requirements share an environment.
  CodeBundle read;
  for (const auto& path : files_named(bundle, list->first).all) {
    read.files[Path(path).lexically_relative(bundle.folder)] = bundle.files.at(path);
  }
  requirements.hash = content_hash(to_archive(read));
  return requirements;
}

void refuse_credentials(const CodeBundle& bundle) {
  const auto first = Requirements{bundle.folder}.place();
  const auto named = bundle.files.contains(first) ? files_named(bundle, first) : NamedFiles();
  for (const auto& path : bundle.files | std::views::keys) {
    const auto name = to_lower(Path(path).filename().string());
    const bool looks_like_a_list = (path.contains("requirements") || name.contains("constraints")) &&
                                   (name.ends_with(".txt") || name.ends_with(".in"));
    const bool describes_a_package = name == "pyproject.toml" || name == "setup.cfg" || name == "setup.py";
    if (named.lists.contains(path) || looks_like_a_list || name == "pip.conf" ||
        (describes_a_package && named.all.contains(path))) {
      check_addresses(path, text_of(bundle, path) + "\n");
    }
  }
}

}  // namespace tablecast::workers
