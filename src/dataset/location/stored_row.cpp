#include "dataset/location/stored_row.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/encoding.h"
#include "base/error.h"
#include "base/text.h"
#include "value/convert.h"

namespace tablecast::dataset {

namespace {

std::string_view* borrowed(Value& value) {
  if (auto* text = std::get_if<Text>(&value)) return &text->text;
  if (auto* decimal = std::get_if<Decimal>(&value)) return &decimal->digits;
  if (auto* binary = std::get_if<Bytes>(&value)) return &binary->bytes;
  return nullptr;
}

// "3p-1" is 1.5. Zero and what is not finite come as plain text.
Value scaled_number(std::string_view text) {
  const auto parts = split(text, "p");
  const auto whole = parse_integer(parts.front());
  const auto exponent = parse_integer(parts.back());
  if (parts.size() != 2 || !whole || !exponent) return Text{text};
  return std::ldexp(static_cast<double>(*whole), static_cast<int>(*exponent));
}

}  // namespace

OwnedRow::OwnedRow(Row row) : values_(row.begin(), row.end()) {
  std::size_t size = 0;
  for (auto& value : values_) {
    if (const auto* view = borrowed(value)) size += view->size();
  }
  bytes_.resize(size);
  char* next = bytes_.data();
  for (auto& value : values_) {
    if (auto* view = borrowed(value)) {
      const char* start = next;
      next = std::ranges::copy(*view, next).out;
      *view = {start, view->size()};
    }
  }
}

std::string packed(Row row) {
  std::string out;
  Arena arena;
  for (const auto& value : row) {
    if (value.is_null()) {
      out += '-';
      continue;
    }
    const auto* binary = value.as<Bytes>();
    const auto text = binary ? std::string_view(arena.new_text() = to_base64(binary->bytes)) : to_text(value, arena);
    out.append(std::to_string(text.size())).append(binary ? "=" : ":").append(text);
  }
  return out;
}

std::vector<Value> unpacked(std::string_view text, Arena& arena) {
  std::vector<Value> values;
  while (!text.empty()) {
    if (text.starts_with('-')) {
      values.emplace_back();
      text.remove_prefix(1);
      continue;
    }
    const auto mark = text.find_first_of(":=*");
    const auto size = mark == std::string_view::npos ? -1 : parse_integer(text.substr(0, mark)).value_or(-1);
    if (size < 0 || std::cmp_greater(size, text.size() - mark - 1)) fail(Code::invalid, "A packed row is damaged");
    const auto content = text.substr(mark + 1, size);
    values.push_back(text[mark] == '=' ? Value(Bytes{arena.new_text() = from_base64(content)}) : Text{content});
    if (text[mark] == '*') values.back() = scaled_number(content);
    text.remove_prefix(mark + 1 + size);
  }
  return values;
}

}  // namespace tablecast::dataset
