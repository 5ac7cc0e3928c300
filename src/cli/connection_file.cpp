#include "cli/connection_file.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>
#include <set>

#include <fcntl.h>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "base/unicode.h"
#include "cli/yaml_file.h"

namespace tablecast::cli {
namespace {

using Kind = YamlNode::Kind;

constexpr std::array<std::string_view, 2> type_prefixes{"tablecast.conn.", "tabsdatak.conn."};
constexpr std::string_view type_suffix = "Conn";
const std::vector<std::string> envelope_keys{"kind", "apiVersion", "type", "spec"};

// Only such text is quoted in errors. Anything else where a name belongs may be a misplaced secret.
bool is_name(std::string_view text) {
  constexpr std::size_t longest = 64;
  const auto fits = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.'; };
  return !text.empty() && text.size() <= longest && std::ranges::all_of(text, fits);
}

std::string read_bounded(const Path& path) {
  const auto file = open_file(path, O_RDONLY);
  std::string content;
  std::array<char, 1 << 14> buffer;
  while (const auto count = read_some(file, buffer, path)) {
    content.append(buffer.data(), count);
    if (content.size() > limits::definition_file_bytes) {
      fail(Code::too_large, "{} is over the limit of {} MiB for a connection file", path.string(),
           limits::definition_file_bytes / limits::mebibyte);
    }
  }
  return content;
}

class Reader {
 public:
  explicit Reader(Path path) : path_(std::move(path)) {
    auto documents = parse_yaml(read_bounded(path_), path_);
    if (documents.empty()) refuse({.line = 1}, "The file is empty");
    if (documents.size() > 1) refuse(documents[1], "A connection file holds one YAML document");
    root_ = std::move(documents.front());
  }

  const YamlNode& root() const { return root_; }

  Connection connection() const {
    if (root_.kind != Kind::map) refuse(root_, "A connection file has the keys kind, apiVersion, type and spec");
    const auto& kind = required("kind");
    if (kind.text == "datasetDef") refuse(kind, "The kind datasetDef is not supported");
    if (kind.text != "connectionDef") refuse(kind, "'kind' must be connectionDef");
    check_envelope(root_);
    required("apiVersion");

    const auto& type = required("type");
    Connection connection{.type = from_file_type(type.text)};
    if (connection.type == type.text) {
      refuse(type, "'type' must look like tablecast.conn.mysql:MySQLDestConn. See: tablecast connection types");
    }
    add_fields(required("spec"), "", connection);
    return connection;
  }

  ConnectionValue value_of(const YamlNode& node) const {
    const auto colon = node.text.find(':');
    const auto prefix = colon == std::string::npos ? "" : node.text.substr(0, colon);
    const auto rest = node.text.substr(colon + 1);
    ConnectionValue value{node.text, prefix == "secret" || prefix == "$secret"};
    if (prefix == "str" || prefix == "secret") value.text = rest;
    if (prefix == "$env" || prefix == "$secret") value.text = variable(node, rest);
    if (!is_utf8(value.text) || value.text.contains('\0')) {
      refuse(node, formatted("'{}' is not UTF-8 text. Save it as UTF-8", node.key));
    }
    return value;
  }

 private:
  [[noreturn]] void refuse(const YamlNode& node, std::string_view reason) const {
    fail(Code::invalid, "{}:{}: {}", path_.string(), node.line, reason);
  }

  const YamlNode& required(std::string_view key) const {
    const YamlNode* node = root_.find(key);
    if (node == nullptr) refuse(root_, formatted("'{}' is missing", key));
    return *node;
  }

  std::string variable(const YamlNode& node, const std::string& name) const {
    if (!is_name(name)) refuse(node, formatted("'{}' must name an environment variable after its prefix", node.key));
    const char* value = std::getenv(name.c_str());
    if (value == nullptr) refuse(node, formatted("The environment variable {} is not set", name));
    return value;
  }

  void check_entries(const YamlNode& map) const {
    std::set<std::string_view> seen;
    for (const auto& entry : map.children) {
      if (!is_name(entry.key)) refuse(entry, "Expected 'name: value', with a space after the colon");
      if (entry.kind == Kind::misread) refuse(entry, "A value is missing, or holds punctuation and needs quotes");
      if (!seen.insert(entry.key).second) refuse(entry, formatted("'{}' is given twice", entry.key));
    }
  }

  void check_envelope(const YamlNode& map) const {
    check_entries(map);
    for (const auto& entry : map.children) {
      if (!std::ranges::contains(envelope_keys, entry.key)) {
        refuse(entry, formatted("'{}' is not one of kind, apiVersion, type and spec{}", entry.key,
                                suggestion(entry.key, envelope_keys)));
      }
      if (entry.key == "apiVersion" && entry.text != "1.0") refuse(entry, "'apiVersion' must be '1.0'");
    }
  }

  void add_fields(const YamlNode& map, const std::string& prefix, Connection& connection) const {
    if (map.kind == Kind::null) return;
    if (map.kind != Kind::map) refuse(map, formatted("'{}' must hold 'name: value' pairs", map.key));
    check_entries(map);
    for (const auto& entry : map.children) {
      const auto name = prefix + entry.key;
      if (entry.kind == Kind::list) refuse(entry, formatted("'{}' must be one value, not a list", name));
      if (const YamlNode* wrapped = name == "credentials" ? entry.find("spec") : nullptr) {
        check_envelope(entry);
        add_fields(*wrapped, name + ".", connection);
      } else if (entry.kind != Kind::text || name == "credentials") {
        add_fields(entry, name + ".", connection);
      } else if (!connection.fields.emplace(name, value_of(entry)).second) {
        refuse(entry, formatted("'{}' is given twice", name));
      }
      if (connection.fields.size() > limits::connection_fields) {
        refuse(entry, formatted("A connection has at most {} fields", limits::connection_fields));
      }
    }
  }

  Path path_;
  YamlNode root_;
};

bool looks_like_definition(const YamlNode& document) {
  const auto kind = to_lower(document.text_of("kind"));
  const auto type = document.text_of("type");
  return kind == "connectiondef" || kind == "datasetdef" ||
         std::ranges::any_of(type_prefixes, [&](std::string_view prefix) { return type.starts_with(prefix); });
}

}  // namespace

ConnectionFile read_connection_file(const Path& path) { return {path, Reader(path).connection()}; }

Json to_request(const ConnectionFile& file) {
  Json fields = Json::object();
  for (const auto& [name, value] : file.connection.fields) {
    fields[name] = {{"value", value.text}, {"secret", value.secret}};
  }
  const Path folder = std::filesystem::weakly_canonical(std::filesystem::absolute(file.path).parent_path());
  return {
      {"type", file.connection.type}, {"fields", fields}, {"folder", folder.string()}, {"origin", file.path.string()}};
}

std::string to_file_type(std::string_view type) { return formatted("{}{}{}", type_prefixes[0], type, type_suffix); }

std::string from_file_type(std::string_view spelled) {
  for (const auto prefix : type_prefixes) {
    if (spelled.starts_with(prefix) && spelled.ends_with(type_suffix)) {
      return std::string(spelled.substr(prefix.size(), spelled.size() - prefix.size() - type_suffix.size()));
    }
  }
  return std::string(spelled);
}

bool is_definition(const Path& path, std::string_view content) {
  constexpr std::array marks{"connectiondef", "datasetdef", "tablecast.conn.", "tabsdatak.conn."};
  const auto start = to_lower(decode_text_file(content.substr(0, limits::definition_file_bytes)));
  if (std::ranges::none_of(marks, [&](const char* mark) { return start.contains(mark); })) return false;

  // By more than the extension, to catch an editor's "conn.yaml~".
  const auto name = to_lower(path.filename().string());
  const bool is_named_like_one = name.contains(".yaml") || name.contains(".yml") || name.contains(".json");
  if (content.size() > limits::definition_file_bytes) return is_named_like_one;
  try {
    return std::ranges::any_of(parse_yaml(content, path), looks_like_definition);
  } catch (const Error&) {
    return is_named_like_one;
  }
}

std::optional<Path> local_place_of(const Path& path) {
  try {
    const Reader reader(path);
    const auto type = from_file_type(reader.root().text_of("type"));
    const YamlNode* spec = reader.root().find("spec");
    if (spec == nullptr || !(type.starts_with("sqlite:") || type.starts_with("localfile:"))) return std::nullopt;
    const YamlNode* place = spec->find(type.starts_with("sqlite:") ? "path" : "base_path");
    if (place == nullptr) return std::nullopt;
    return path.parent_path() / reader.value_of(*place).text;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace tablecast::cli
