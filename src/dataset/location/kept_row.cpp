#include "dataset/location/kept_row.h"

#include <algorithm>

namespace tablecast::dataset {

using namespace connect::sql;

namespace {

std::string_view* borrowed(Value& value) {
  if (auto* text = std::get_if<Text>(&value)) return &text->text;
  if (auto* decimal = std::get_if<Decimal>(&value)) return &decimal->digits;
  if (auto* binary = std::get_if<Bytes>(&value)) return &binary->bytes;
  return nullptr;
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

}  // namespace tablecast::dataset
