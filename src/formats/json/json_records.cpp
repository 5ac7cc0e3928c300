#include "formats/json/json_records.h"

#include <algorithm>
#include <memory_resource>
#include <vector>

#include <simdjson.h>

#include "base/limits.h"
#include "base/text.h"
#include "formats/number_text.h"
#include "formats/text_encoding.h"
#include "store/parquet/cell_text.h"

namespace tablecast::formats {
namespace {

using Kind = JsonNode::Kind;

// Finds where each record starts and ends, without holding the file in memory as the parser would.
class RecordSplitter {
 public:
  explicit RecordSplitter(const Path& path) : file_(path), offset_(text_start(file_)), buffer_offset_(offset_) {
    in_array_ = peek() == '[';
    if (in_array_) ++offset_;
  }

  std::int64_t record_offset() const { return record_offset_; }

  // False at the end.
  bool next(std::string& record) {
    if (in_array_ && peek() == ']') {
      ++offset_;
      in_array_ = false;
      if (peek()) throw RowError(offset_, "Malformed JSON: text follows the array");
    }
    if (!peek() && in_array_) throw RowError(offset_, "Malformed JSON: the file ends before its array does");
    if (!peek()) return false;
    if (in_array_ && !std::exchange(is_first_, false)) {
      if (peek() != ',') throw RowError(offset_, "Malformed JSON: a comma is missing");
      ++offset_;
      if (peek() == ']') throw RowError(offset_, "Malformed JSON: a comma follows the last object");
    }
    if (peek() != '{')
      throw RowError(offset_, "Expected an object: the file must hold an array of them, or one a line");
    record_offset_ = offset_;
    take_object(record);
    return true;
  }

 private:
  // Empty at the end of the file.
  std::string_view unread() {
    if (offset_ == buffer_offset_ + std::ssize(buffer_)) {
      buffer_offset_ = offset_;
      buffer_ = file_.read(offset_, limits::mebibyte / 4);
    }
    return std::string_view(buffer_).substr(offset_ - buffer_offset_);
  }

  // The next character that is not blank.
  std::optional<char> peek() {
    for (auto text = unread(); !text.empty(); text = unread()) {
      if (!std::string_view(" \t\r\n").contains(text.front())) return text.front();
      ++offset_;
    }
    return std::nullopt;
  }

  void take_object(std::string& record) {
    record.clear();
    int depth = 0;
    bool in_string = false;
    bool is_escaped = false;
    do {
      const auto text = unread();
      if (text.empty()) throw RowError(record_offset_, "Malformed JSON: the object that starts here never ends");
      std::size_t size = 0;
      do {
        const char c = text[size++];
        if (in_string) {
          in_string = is_escaped || c != '"';
          is_escaped = !is_escaped && c == '\\';
        } else {
          in_string = c == '"';
          depth += static_cast<int>(c == '{') - static_cast<int>(c == '}');
        }
      } while (depth > 0 && size < text.size());
      record += text.substr(0, size);
      offset_ += static_cast<std::int64_t>(size);
      check_row_size(record_offset_, record.size());
    } while (depth > 0);
  }

  ByteReader file_;
  std::int64_t offset_;
  std::int64_t buffer_offset_;
  std::string buffer_;
  std::int64_t record_offset_ = 0;
  bool in_array_ = false;
  bool is_first_ = true;
};

// Python writes NaN and Infinity, though JSON has neither.
bool is_literal(std::string_view token) {
  if (token.starts_with("\u2212")) return false;
  if (const auto number = scan_number(token)) return !number->is_code() && !number->whole.empty();
  return token == "true" || token == "false" || scan_non_finite(token);
}

}  // namespace

void append_json_text(std::string& out, const JsonNode& node) {
  if (node.kind == Kind::string) return store::append_json_string(out, node.text);
  if (node.kind == Kind::null || node.kind == Kind::literal) {
    out += node.text;
    return;
  }
  const bool is_object = node.kind == Kind::object;
  out += is_object ? '{' : '[';
  for (const JsonNode& child : node.children) {
    if (&child != node.children.data()) out += ',';
    if (is_object) {
      store::append_json_string(out, child.key);
      out += ':';
    }
    append_json_text(out, child);
  }
  out += is_object ? '}' : ']';
}

class JsonParser::State {
 public:
  JsonNode parse(std::string& text, std::int64_t offset) {
    offset_ = offset;
    pending_.clear();
    try {
      text.reserve(text.size() + simdjson::SIMDJSON_PADDING);
      simdjson::ondemand::document document = parser_.iterate(simdjson::padded_string_view(text));
      if (document.type() != simdjson::ondemand::json_type::object) refuse("Expected a JSON object");
      const JsonNode record = copy(document.get_value(), 0);
      if (!document.at_end()) refuse("Malformed JSON: text follows the object");
      return record;
    } catch (const simdjson::simdjson_error& error) {
      const std::string_view reason = error.what();  // "CODE: What is wrong"
      refuse(formatted("Malformed JSON in the object that starts here:{}", reason.substr(reason.find(':') + 1)));
    }
  }

  void clear() { memory_.release(); }

 private:
  [[noreturn]] void refuse(const std::string& message) const { throw RowError(offset_, message); }

  template <typename Item>
  std::span<const Item> keep(std::span<const Item> items) {
    auto* const kept = static_cast<Item*>(memory_.allocate(items.size_bytes() + 1, alignof(Item)));
    std::ranges::uninitialized_copy(items, std::span(kept, items.size()));
    return {kept, items.size()};
  }

  std::string_view keep_text(std::string_view text) { return std::string_view(keep<char>(text)); }

  JsonNode copy(simdjson::ondemand::value value, int depth) {
    if (depth > limits::json_depth) refuse(formatted("JSON is nested over {} levels deep", limits::json_depth));
    JsonNode node{.offset = offset_};
    const auto first_child = pending_.size();
    const auto token = trim(value.raw_json_token());
    if (token.starts_with('{')) {
      node.kind = Kind::object;
      for (auto field : value.get_object()) {
        const auto key = keep_text(field.unescaped_key());
        JsonNode child = copy(field.value(), depth + 1);
        child.key = key;
        pending_.push_back(child);
      }
    } else if (token.starts_with('[')) {
      node.kind = Kind::array;
      for (auto item : value.get_array()) pending_.push_back(copy(item.value(), depth + 1));
    } else if (token.starts_with('"')) {
      node.kind = Kind::string;
      node.text = keep_text(value.get_string());
    } else {
      if (token != "null" && !is_literal(token)) refuse("Malformed JSON: the object that starts here has a bad value");
      node.kind = token == "null" ? Kind::null : Kind::literal;
      node.text = keep_text(token);
    }
    node.children = keep(std::span<const JsonNode>(pending_).subspan(first_child));
    pending_.resize(first_child);
    return node;
  }

  simdjson::ondemand::parser parser_;
  std::int64_t offset_ = 0;
  std::pmr::monotonic_buffer_resource memory_;
  std::vector<JsonNode> pending_;  // The children of each value that is still open.
};

JsonParser::JsonParser() : state_(std::make_unique<State>()) {}
JsonParser::~JsonParser() = default;
JsonNode JsonParser::parse(std::string& text, std::int64_t offset) { return state_->parse(text, offset); }
void JsonParser::clear() { state_->clear(); }

struct JsonRecords::State {
  explicit State(const Path& path) : splitter(path) {}

  RecordSplitter splitter;
  JsonParser parser;
  std::string text;
  std::vector<JsonNode> block;
};

JsonRecords::JsonRecords(const Path& path) : state_(std::make_unique<State>(path)) {}

JsonRecords::~JsonRecords() = default;

std::span<const JsonNode> JsonRecords::next() {
  constexpr std::size_t records_per_block = 2048;
  auto& [splitter, parser, text, block] = *state_;
  parser.clear();
  block.clear();
  for (std::size_t bytes = 0; block.size() < records_per_block && bytes < limits::mebibyte && splitter.next(text);
       bytes += text.size()) {
    block.push_back(parser.parse(text, splitter.record_offset()));
  }
  return block;
}

}  // namespace tablecast::formats
