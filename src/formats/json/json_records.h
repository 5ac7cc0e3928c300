// The objects of a UTF-8 JSON file, a block at a time. They may be in one array, or follow each other as in JSON Lines.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "formats/input_file.h"

namespace tablecast::formats {

struct JsonNode {
  enum class Kind { null, literal, string, array, object };

  Kind kind = Kind::null;
  std::string_view key;   // In an object.
  std::string_view text;  // A string's content, or a number or truth value exactly as it is written.
  std::span<const JsonNode> children;
  std::int64_t offset = 0;  // Where its record starts in the file.
};

void append_json_text(std::string& out, const JsonNode& node);

class JsonParser {
 public:
  JsonParser();
  ~JsonParser();

  // One object, valid until clear(). Throws RowError at `offset`.
  JsonNode parse(std::string& text, std::int64_t offset);
  void clear();

 private:
  class State;
  std::unique_ptr<State> state_;
};

class JsonRecords {
 public:
  explicit JsonRecords(const Path& path);
  ~JsonRecords();

  // Valid until the next call. Empty at the end. Throws RowError.
  std::span<const JsonNode> next();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tablecast::formats
