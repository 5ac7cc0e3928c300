// JSON, for the edges: HTTP, the worker protocol, connector options and stored definitions.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json_fwd.hpp>

namespace tablecast {

// Only declared here. Include <nlohmann/json.hpp> to build or walk one; JsonObject needs no more than this header.
using Json = nlohmann::ordered_json;

// What parse_json() asks of a text besides its syntax. base/exact_numbers.h explains long numbers.
struct JsonRules {
  // Reads each number that is no 64-bit integer. Without it, such a number becomes the nearest double.
  Json (*inexact_number)(std::string_view text) = nullptr;
  bool refuses_repeated_keys = false;  // Otherwise the last value wins.
  bool checks_encoding = false;        // Names bad UTF-8, and refuses a zero byte, which otherwise ends the text.
  bool bounds_depth = true;            // To limits::json_depth, as copying and printing a value recurse.

  // For users' data, so that nothing is dropped or changed without a word. Both refuse a repeated key.
  static JsonRules exact();   // Refuses a number that is beyond a double.
  static JsonRules strict();  // Keeps long numbers, and checks the encoding.
};

// Throws `invalid` for bad syntax or a broken rule, and `too_large` if it is too deep. An error of syntax quotes no
// value, as that may be a secret.
Json parse_json(std::string_view text, const JsonRules& rules = {});
// Whether the syntax is right, whatever the rules.
bool is_valid_json(std::string_view text);
// On one line. Bytes that are not UTF-8 become U+FFFD.
std::string to_text(const Json& value);

// A checked view of an object that came from outside; it must not outlive the value. A null field counts as absent.
// A missing or mistyped field throws `invalid`, naming it.
class JsonObject {
 public:
  explicit JsonObject(const Json& value);

  // Refuses any other field by name, so that no option is accepted and ignored.
  void allow_only(std::initializer_list<std::string_view> names) const;
  std::vector<std::string> names() const;
  bool has(std::string_view name) const;

  const Json& value(std::string_view name) const;
  std::string text(std::string_view name) const;
  std::optional<std::string> optional_text(std::string_view name) const;
  std::optional<std::int64_t> optional_integer(std::string_view name) const;
  std::optional<double> optional_number(std::string_view name) const;
  bool flag(std::string_view name, bool if_absent = false) const;
  JsonObject object(std::string_view name) const;
  // These three give nothing for an absent field.
  std::optional<JsonObject> optional_object(std::string_view name) const;
  std::vector<std::string> texts(std::string_view name) const;
  std::vector<JsonObject> objects(std::string_view name) const;

  const Json& json() const { return *value_; }

 private:
  const Json* value_;
};

}  // namespace tablecast
