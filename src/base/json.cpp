#include "base/json.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <span>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/exact_numbers.h"
#include "base/limits.h"
#include "base/text.h"
#include "base/unicode.h"

namespace tablecast {
namespace {

// Receives the library's parsing events. Members wait on two stacks until their container ends. The library's own
// builder takes quadratic time over an object's keys, and copies the values so far each time that an object grows.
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
    if (rules_.bounds_depth && std::ssize(starts_) >= limits::json_depth) {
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

const Json& expect(const Json* value, bool matches, std::string_view name, std::string_view kind) {
  if (!matches) fail(Code::invalid, "'{}' must be {}, not {}", name, kind, value->type_name());
  return *value;
}

}  // namespace

JsonRules JsonRules::exact() { return {.inexact_number = double_unless_beyond, .refuses_repeated_keys = true}; }

JsonRules JsonRules::strict() {
  return {.inexact_number = exact_number, .refuses_repeated_keys = true, .checks_encoding = true};
}

Json parse_json(std::string_view text, const JsonRules& rules) {
  if (rules.checks_encoding && (text.contains('\0') || !is_utf8(text))) {
    fail(Code::invalid, "Malformed JSON: it is not UTF-8 text");
  }
  Builder builder(rules);
  Json::sax_parse(text, &builder);
  return builder.take();
}

bool is_valid_json(std::string_view text) { return Json::accept(text); }

std::string to_text(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

JsonObject::JsonObject(const Json& value) : value_(&value) {
  if (!value.is_object()) fail(Code::invalid, "Expected an object, not {}", value.type_name());
}

void JsonObject::allow_only(std::initializer_list<std::string_view> allowed) const {
  for (const auto& name : names()) {
    if (!std::ranges::contains(allowed, name)) {
      fail(Code::invalid, "'{}' is not supported{}", name, suggestion(name, {allowed.begin(), allowed.end()}));
    }
  }
}

std::vector<std::string> JsonObject::names() const {
  std::vector<std::string> present;
  for (const auto& [name, field] : value_->items()) {
    if (!field.is_null()) present.push_back(name);
  }
  return present;
}

bool JsonObject::has(std::string_view name) const {
  const auto found = value_->find(name);
  return found != value_->end() && !found->is_null();
}

const Json& JsonObject::value(std::string_view name) const {
  if (!has(name)) fail(Code::invalid, "'{}' is required", name);
  return *value_->find(name);
}

std::string JsonObject::text(std::string_view name) const {
  const Json& field = value(name);
  return expect(&field, field.is_string(), name, "text").get<std::string>();
}

std::optional<std::string> JsonObject::optional_text(std::string_view name) const {
  return has(name) ? std::optional(text(name)) : std::nullopt;
}

std::optional<std::int64_t> JsonObject::optional_integer(std::string_view name) const {
  if (!has(name)) return std::nullopt;
  const Json& field = value(name);
  const bool fits = field.is_number_unsigned() ? field.get<std::uint64_t>() <= INT64_MAX : field.is_number_integer();
  return expect(&field, fits, name, "a 64-bit whole number").get<std::int64_t>();
}

std::optional<double> JsonObject::optional_number(std::string_view name) const {
  if (!has(name)) return std::nullopt;
  const Json& field = value(name);
  return expect(&field, field.is_number(), name, "a number").get<double>();
}

bool JsonObject::flag(std::string_view name, bool if_absent) const {
  if (!has(name)) return if_absent;
  const Json& field = value(name);
  return expect(&field, field.is_boolean(), name, "true or false").get<bool>();
}

JsonObject JsonObject::object(std::string_view name) const {
  const Json& field = value(name);
  return JsonObject(expect(&field, field.is_object(), name, "an object"));
}

std::optional<JsonObject> JsonObject::optional_object(std::string_view name) const {
  return has(name) ? std::optional(object(name)) : std::nullopt;
}

std::vector<std::string> JsonObject::texts(std::string_view name) const {
  std::vector<std::string> items;
  if (!has(name)) return items;
  const Json& list = value(name);
  for (const Json& item : expect(&list, list.is_array(), name, "a list")) {
    items.push_back(expect(&item, item.is_string(), name, "a list of text").get<std::string>());
  }
  return items;
}

std::vector<JsonObject> JsonObject::objects(std::string_view name) const {
  std::vector<JsonObject> items;
  if (!has(name)) return items;
  const Json& list = value(name);
  for (const Json& item : expect(&list, list.is_array(), name, "a list")) {
    items.emplace_back(expect(&item, item.is_object(), name, "a list of objects"));
  }
  return items;
}

}  // namespace tablecast
