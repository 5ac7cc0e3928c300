#include "cli/files/yaml_file.h"

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>
#include <sstream>

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "base/unicode.h"

namespace tablecast::cli {
namespace {

using Kind = YamlNode::Kind;

// Built from events, because yaml-cpp's own tree bounds neither aliases nor the documents that a stray comma makes.
class TreeBuilder : public YAML::EventHandler {
 public:
  std::vector<YamlNode> take_documents() { return std::move(documents_); }
  int line() const { return line_; }

  void OnDocumentStart(const YAML::Mark& mark) override {
    if (std::exchange(document_start_, mark.pos) == mark.pos) throw YAML::ParserException(mark, "unexpected character");
  }
  void OnDocumentEnd() override { anchors_.clear(); }
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    // A quoted key, as in JSON, is not what a comma split off.
    const bool is_stray =
        !open_.empty() && open_.back().in_brackets && !(open_.back().key && open_.back().key->is_quoted);
    add(node_at(mark, is_stray || anchor != YAML::NullAnchor ? Kind::misread : Kind::null), anchor);
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    const bool is_text = tag == "?" || tag == "!" || tag == "tag:yaml.org,2002:str";
    YamlNode node = node_at(mark, is_text ? Kind::text : Kind::misread);
    node.text = value;
    node.is_quoted = tag != "?";
    add(std::move(node), anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    line_ = mark.line + 1;
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) fail(Code::invalid, "An alias refers to what holds it");
    add(copy_of(found->second), YAML::NullAnchor);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value style) override {
    open(node_at(mark, Kind::list), anchor, style);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value style) override {
    open(node_at(mark, Kind::map), anchor, style);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Open {
    YamlNode node;
    YAML::anchor_t anchor;
    bool in_brackets;
    std::optional<YamlNode> key;  // Awaits its value.
  };

  YamlNode node_at(const YAML::Mark& mark, Kind kind) {
    line_ = mark.line + 1;
    return {.kind = kind, .line = line_};
  }

  static void check_depth(std::size_t depth) {
    if (depth >= limits::json_depth) fail(Code::too_large, "It is nested over {} levels deep", limits::json_depth);
  }

  void charge_for(const YamlNode& node, std::size_t depth) {
    check_depth(depth);
    copied_bytes_ += sizeof(YamlNode) + node.key.size() + node.text.size();
    if (copied_bytes_ > limits::yaml_alias_bytes) {
      fail(Code::too_large, "Its aliases expand to over {} MiB", limits::yaml_alias_bytes / limits::mebibyte);
    }
    for (const auto& child : node.children) charge_for(child, depth + 1);
  }

  YamlNode copy_of(const YamlNode& node) {
    charge_for(node, open_.size());
    return node;
  }

  void open(YamlNode node, YAML::anchor_t anchor, YAML::EmitterStyle::value style) {
    check_depth(open_.size());
    open_.push_back({std::move(node), anchor, style == YAML::EmitterStyle::Flow});
  }

  void close() {
    Open closed = std::move(open_.back());
    open_.pop_back();
    add(std::move(closed.node), closed.anchor);
  }

  void add(YamlNode node, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) anchors_[anchor] = copy_of(node);
    if (open_.empty()) {
      if (node.kind != Kind::null) documents_.push_back(std::move(node));
      return;
    }
    Open& parent = open_.back();
    if (parent.node.kind == Kind::map && !parent.key) {
      parent.key = std::move(node);
      return;
    }
    if (auto key = std::exchange(parent.key, std::nullopt)) {
      node.key = std::move(key->text);
      node.line = key->line;
    }
    parent.node.children.push_back(std::move(node));
  }

  int line_ = 1;
  int document_start_ = -1;
  std::size_t copied_bytes_ = 0;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, YamlNode> anchors_;
  std::vector<YamlNode> documents_;
};

// They look like spaces, and the library's message for them names something else, at times on the next line.
void refuse_false_spaces(const Path& file, std::string_view text, int malformed_line) {
  for (int number = 0; const auto part : text | std::views::split('\n') | std::views::take(malformed_line)) {
    if (++number < malformed_line - 1) continue;
    const std::string_view line(part);
    const auto indent = line.substr(0, line.find_first_not_of(" \t"));
    if (!indent.contains('\t') && !line.contains(":\u00a0")) continue;
    fail(Code::invalid, "{}:{}: Malformed YAML: it has a {} where spaces must be", file.string(), number,
         indent.contains('\t') ? "tab" : "no-break space");
  }
}

}  // namespace

const YamlNode* YamlNode::find(std::string_view name) const {
  const auto found = std::ranges::find(children, name, &YamlNode::key);
  return found == children.end() ? nullptr : &*found;
}

std::string YamlNode::text_of(std::string_view name) const {
  const YamlNode* child = find(name);
  return child == nullptr ? "" : child->text;
}

std::vector<YamlNode> parse_yaml(std::string_view bytes, const Path& file) {
  std::string text = at_place(file.string(), [&] { return decode_text_file(bytes); });
  if (text.contains('\0')) fail(Code::invalid, "{}: This is not UTF-8 text. Save it as UTF-8", file.string());
  text = replace_all(replace_all(text, "\r\n", "\n"), "\r", "\n");
  if (!text.ends_with('\n')) text += '\n';
  const auto last_line = static_cast<int>(std::ranges::count(text, '\n'));

  // yaml-cpp takes the end of the file for a closing quote, but not a document's end marker.
  std::istringstream input(text + "...\n");
  TreeBuilder builder;
  try {
    YAML::Parser parser(input);
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::Exception& error) {
    if (error.msg == YAML::ErrorMsg::DOC_IN_SCALAR) {
      fail(Code::invalid, "{}:{}: Malformed YAML: a quote on or after this line is never closed", file.string(),
           builder.line());
    }
    if (error.msg.starts_with(YAML::ErrorMsg::INVALID_UNICODE)) {
      fail(Code::invalid, "{}:{}: An escape names no character, or half of one. Write the character itself",
           file.string(), error.mark.line + 1);
    }
    const int line = std::clamp(error.mark.line + 1, 1, last_line);
    refuse_false_spaces(file, text, line);
    // After a colon, the library quotes the input.
    fail(Code::invalid, "{}:{}: Malformed YAML: {}", file.string(), line, error.msg.substr(0, error.msg.find(':')));
  } catch (const Error& error) {
    throw error.at(formatted("{}:{}", file.string(), builder.line()));
  }
  return builder.take_documents();
}

}  // namespace tablecast::cli
