#include "api/strict_json.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "api/exact_numbers.h"
#include "base/error.h"
#include "base/limits.h"
#include "base/unicode.h"

namespace tablecast::api {
namespace {

// Receives the library's parsing events.
class Builder {
 public:
  bool null() { return add(nullptr); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(std::int64_t value) { return add(value); }
  bool number_unsigned(std::uint64_t value) { return add(value); }
  bool number_float(double /*rounded*/, const std::string& text) { return add(exact_number(text)); }
  bool string(std::string& value) { return add(std::move(value)); }
  static bool binary(Json::binary_t& /*never_in_text*/) { return false; }
  bool start_object(std::size_t /*size*/) { return open(); }
  bool start_array(std::size_t /*size*/) { return open(); }

  bool key(std::string& name) {
    levels_.back().keys.push_back(std::move(name));
    return true;
  }

  bool end_array() { return close(std::move(levels_.back().values)); }

  bool end_object() {
    auto& [keys, values] = levels_.back();
    std::vector<std::string_view> sorted(keys.begin(), keys.end());
    std::ranges::sort(sorted);
    if (const auto twice = std::ranges::adjacent_find(sorted); twice != sorted.end()) {
      fail(Code::invalid, "The key '{}' appears twice in one JSON object", *twice);
    }
    Json::object_t object;
    object.reserve(keys.size());
    for (std::size_t i = 0; i < keys.size(); ++i) object.emplace_back(std::move(keys[i]), std::move(values[i]));
    return close(std::move(object));
  }

  // The library's own message quotes the input.
  static bool parse_error(std::size_t byte, const std::string& /*token*/, const Json::exception& error) {
    constexpr int number_overflow = 406;
    fail(Code::invalid, "Malformed JSON at byte {}{}", byte,
         error.id == number_overflow ? ": a number is out of range" : "");
  }

  Json take() { return std::move(levels_.front().values.front()); }

 private:
  struct Level {
    std::vector<std::string> keys;
    Json::array_t values;
  };

  bool add(Json value) {
    levels_.back().values.push_back(std::move(value));
    return true;
  }

  bool open() {
    if (std::ssize(levels_) > limits::json_depth) {
      fail(Code::too_large, "JSON is nested over {} levels deep", limits::json_depth);
    }
    levels_.emplace_back();
    return true;
  }

  bool close(Json value) {
    levels_.pop_back();
    return add(std::move(value));
  }

  std::vector<Level> levels_{1};
};

}  // namespace

Json parse_strict_json(std::string_view text) {
  if (text.empty()) fail(Code::invalid, "The body is empty, and must be JSON");
  // The library would take a zero byte for the end.
  if (text.contains('\0') || !is_utf8(text)) fail(Code::invalid, "Malformed JSON: it is not UTF-8 text");
  Builder builder;
  Json::sax_parse(text, &builder);
  return builder.take();
}

}  // namespace tablecast::api
