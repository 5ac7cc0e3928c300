#include "base/json_parser.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <span>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/limits.h"

namespace tablecast {
namespace {

// Receives the library's parsing events. Members wait on two stacks until their container ends.
class Builder {
 public:
  explicit Builder(const JsonRules& rules) : rules_(rules) {}

  bool null() { return add(nullptr); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(std::int64_t value) { return add(value); }
  bool number_unsigned(std::uint64_t value) { return add(value); }
  bool string(std::string& value) { return add(std::move(value)); }
  static bool binary(Json::binary_t& /*never_in_text*/) { return false; }
  bool start_object(std::size_t /*size*/) { return open(); }
  bool start_array(std::size_t /*size*/) { return open(); }

  bool number_float(double rounded, const std::string& text) {
    return add(rules_.inexact_number != nullptr ? rules_.inexact_number(text) : Json(rounded));
  }

  bool key(std::string& name) {
    keys_.push_back(std::move(name));
    return true;
  }

  bool end_array() { return close(Json::array_t(std::from_range, members() | std::views::as_rvalue)); }

  bool end_object() {
    const auto values = members();
    const auto keys = std::span(keys_).last(values.size());
    Json::object_t object;
    object.reserve(keys.size());
    if (repeats(keys)) {
      std::map<std::string_view, Json*> places;
      for (std::size_t i = 0; i < keys.size(); ++i) {
        Json*& place = places[keys[i]];
        if (place == nullptr) place = &object.emplace_back(keys[i], nullptr).second;
        *place = std::move(values[i]);
      }
    } else {
      for (std::size_t i = 0; i < keys.size(); ++i) object.emplace_back(std::move(keys[i]), std::move(values[i]));
    }
    keys_.resize(keys_.size() - keys.size());
    return close(std::move(object));
  }

  // The library's own message quotes the input.
  static bool parse_error(std::size_t byte, const std::string& /*token*/, const Json::exception& error) {
    constexpr int number_overflow = 406;
    fail(Code::invalid, "Malformed JSON at byte {}{}", byte,
         error.id == number_overflow ? ": a number is out of range" : "");
  }

  Json take() { return std::move(values_.front()); }

 private:
  std::span<Json> members() { return std::span(values_).subspan(starts_.back()); }

  bool repeats(std::span<const std::string> keys) {
    sorted_.assign(keys.begin(), keys.end());
    std::ranges::sort(sorted_);
    const auto twice = std::ranges::adjacent_find(sorted_);
    if (twice == sorted_.end()) return false;
    if (rules_.refuses_repeated_keys) fail(Code::invalid, "The key '{}' appears twice in one JSON object", *twice);
    return true;
  }

  bool add(Json value) {
    values_.push_back(std::move(value));
    return true;
  }

  bool open() {
    if (std::ssize(starts_) >= limits::json_depth) {
      fail(Code::too_large, "JSON is nested over {} levels deep", limits::json_depth);
    }
    starts_.push_back(values_.size());
    return true;
  }

  bool close(Json container) {
    values_.resize(starts_.back());
    starts_.pop_back();
    return add(std::move(container));
  }

  JsonRules rules_;
  std::vector<std::string> keys_;
  std::vector<Json> values_;
  std::vector<std::size_t> starts_;  // Of each open container, in values_.
  std::vector<std::string_view> sorted_;
};

}  // namespace

Json parse_json(std::string_view text, const JsonRules& rules) {
  Builder builder(rules);
  Json::sax_parse(text, &builder);
  return builder.take();
}

Json parse_json(std::string_view text) { return parse_json(text, {}); }

}  // namespace tablecast
