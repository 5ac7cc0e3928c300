#include "cli/files/dataset_file.h"

#include <nlohmann/json.hpp>

#include "base/format.h"
#include "base/text.h"

namespace tablecast::cli {
namespace {

using Kind = YamlNode::Kind;

// Between braces, YAML ends `decimal(10,2)` at its comma, and takes the rest for a name with no value.
YamlNode with_decimals_whole(const YamlNode& map) {
  YamlNode mended{.kind = map.kind, .line = map.line};
  for (const auto& entry : map.children) {
    YamlNode* last = mended.children.empty() ? nullptr : &mended.children.back();
    const bool is_open = last != nullptr && last->text.starts_with("decimal") && !last->text.contains(')');
    if (is_open && entry.kind == Kind::misread && entry.key.contains(')')) {
      last->text += "," + entry.key;
    } else {
      mended.children.push_back(entry);
    }
  }
  return mended;
}

// Only if it is written back the same, so that a password such as 007 or 1.50 can be had again as text.
Json typed(const std::string& text) {
  if (text.find_first_of("[{") != std::string::npos || !is_valid_json(text)) return text;
  Json value = parse_json(text);
  return (value.is_boolean() || value.is_number()) && to_text(value) == text ? value : Json(text);
}

class Converter {
 public:
  explicit Converter(const DefinitionFile& file) : file_(file) {}

  Json request() && {
    Json spec = convert(file_.required("spec"), "spec");
    return {{"type", "dataset"}, {"spec", std::move(spec)}, {"secrets", secrets_}, {"lines", lines_}};
  }

 private:
  Json convert(const YamlNode& node, const std::string& path) {
    lines_.push_back(Json::array({path, node.line}));
    switch (node.kind) {
      case Kind::text: return scalar(node, path);
      case Kind::list: return list(node, path);
      case Kind::map: return map(with_decimals_whole(node), path);
      case Kind::misread: file_.refuse(node, "A value is missing, or holds punctuation and needs quotes");
      case Kind::null: break;
    }
    return {};
  }

  Json scalar(const YamlNode& node, const std::string& path) {
    const auto value = file_.value_of(node);
    if (value.secret) secrets_.push_back(value.text);
    // A switch may be spelled True, or come from the environment.
    const bool is_switch = (node.key == "enabled" || node.key == "enableEvents") && !path.contains(".context");
    if (is_switch && !node.is_quoted) return typed(to_lower(value.text));
    return node.is_quoted || value.text != node.text ? Json(value.text) : typed(value.text);
  }

  Json list(const YamlNode& node, const std::string& path) {
    Json items = Json::array();
    for (const auto& item : node.children) items.push_back(convert(item, formatted("{}[{}]", path, items.size())));
    return items;
  }

  Json map(const YamlNode& node, const std::string& path) {
    if (const YamlNode* wrapped = path.ends_with(".credentials") ? node.find("spec") : nullptr) {
      file_.check_envelope(node);
      return convert(*wrapped, path);
    }
    // The server says what is wrong with the name of a schema or property, and a context may have any.
    const bool has_any_names = path == "spec.schemas" || path.ends_with(".properties") || path.contains(".context");
    file_.check_entries(node, has_any_names);
    Json fields = Json::object();
    auto& entries = fields.get_ref<Json::object_t&>();
    // Past the object's own search for each name, which is quadratic: they are known to differ.
    for (const auto& entry : node.children) entries.emplace_back(entry.key, convert(entry, path + "." + entry.key));
    return fields;
  }

  const DefinitionFile& file_;
  std::vector<std::string> secrets_;
  Json lines_ = Json::array();
};

}  // namespace

Json dataset_request(const DefinitionFile& file) {
  if (const YamlNode* type = file.root().find("type")) {
    file.refuse(*type, "A dataset file has no 'type' here. The type of its database goes under spec.location");
  }
  return Converter(file).request();
}

std::vector<Path> data_locations_of(const DefinitionFile& file) {
  const YamlNode* node = &file.root();
  for (const char* key : {"spec", "location", "dataLocations"}) {
    if (node = node->find(key); node == nullptr) return {};
  }
  std::vector<Path> folders;
  for (const auto& entry : node->children) {
    if (entry.kind != Kind::text) continue;
    const auto text = file.value_of(entry).text;
    folders.push_back(text.starts_with("file://") ? from_file_uri(text) : file.path().parent_path() / text);
  }
  return folders;
}

}  // namespace tablecast::cli
