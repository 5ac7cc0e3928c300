#include "dataset/objects/sort_order.h"

#include <algorithm>
#include <compare>
#include <tuple>

#include "base/error.h"
#include "base/text.h"
#include "value/convert.h"

namespace tablecast::dataset {

using namespace connect::sql;

namespace {

constexpr std::size_t most_sort_keys = 16;  // LIMIT

// Both have the same scale, so the longer one is further from zero.
std::weak_ordering decimal_order(std::string_view left, std::string_view right) {
  const bool is_negative = left.starts_with('-');
  if (is_negative != right.starts_with('-'))
    return is_negative ? std::weak_ordering::less : std::weak_ordering::greater;
  if (is_negative) std::swap(left, right);
  return std::pair(left.size(), left) <=> std::pair(right.size(), right);
}

std::weak_ordering order_of(const Value& left, const Value& right) {
  if (left.is_null() || right.is_null()) return right.is_null() <=> left.is_null();
  if (const auto* integer = left.as<Integer>()) return integer->number <=> right.as<Integer>()->number;
  if (const auto* number = left.as<double>()) return std::weak_order(*number, *right.as<double>());
  if (const auto* decimal = left.as<Decimal>()) return decimal_order(decimal->digits, right.as<Decimal>()->digits);
  if (const auto* flag = left.as<bool>()) return *flag <=> *right.as<bool>();
  if (left.as<Text>() || left.as<Bytes>()) return to_bytes(left) <=> to_bytes(right);
  const auto first = to_moment(left);
  const auto second = to_moment(right);
  return std::tie(first.seconds, first.nanos) <=> std::tie(second.seconds, second.nanos);
}

SortKey key_of(std::string_view text, const ObjectSchema& schema, const std::vector<Property>& fields) {
  const auto parts = split(text, ":");
  const auto name = trim(parts.front());
  const auto direction = parts.size() == 1 ? "asc" : to_lower(trim(parts.back()));
  if (parts.size() > 2 || (direction != "asc" && direction != "desc")) {
    fail(Code::invalid, "Cannot sort by '{}'. Write field, field:asc or field:desc", text);
  }
  const auto field = std::ranges::find(fields, name, &Property::name);
  if (field == fields.end()) {
    std::vector<std::string> names;
    for (const auto& other : fields) names.push_back(other.name);
    fail(Code::invalid, "Cannot sort by '{}': {} has no such field{}", name, schema.name, suggestion(name, names));
  }
  if (field->kind == PropertyKind::json) fail(Code::invalid, "Cannot sort by '{}': JSON has no order", name);
  return {static_cast<std::size_t>(field - fields.begin()), direction == "desc"};
}

}  // namespace

SortOrder::SortOrder(const std::vector<std::string>& sort, const ObjectSchema& schema) {
  if (sort.size() > most_sort_keys) fail(Code::too_large, "A query can sort by at most {} fields", most_sort_keys);
  const auto fields = schema.fields();
  for (const auto& text : sort) {
    const auto key = key_of(text, schema, fields);
    if (std::ranges::contains(keys, key.field, &SortKey::field)) {
      fail(Code::invalid, "Cannot sort by '{}' twice", fields[key.field].name);
    }
    keys.push_back(key);
  }
  keys.push_back({});
  // Ids differ, so no key after that one could matter.
  keys.erase(std::ranges::find(keys, 0, &SortKey::field) + 1, keys.end());
}

bool SortOrder::precedes(Row first, Row second) const {
  for (const auto& key : keys) {
    const auto order = order_of(first[key.field], second[key.field]);
    if (std::is_neq(order)) return std::is_lt(order) != key.descending;
  }
  return false;
}

}  // namespace tablecast::dataset
