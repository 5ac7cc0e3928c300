#include "value/value.h"

namespace tablecast {

std::string& Arena::new_text() {
  if (texts_used_ == texts_.size()) texts_.emplace_back();
  auto& text = texts_[texts_used_++];
  text.clear();
  return text;
}

std::span<Value> Arena::new_values(std::size_t count) { return lists_.emplace_back(count); }

void Arena::clear() {
  texts_used_ = 0;
  lists_.clear();
}

std::int64_t ticks_per_second(TimeUnit unit) {
  if (unit == TimeUnit::milli) return 1'000;
  return unit == TimeUnit::micro ? micros_per_second : nanos_per_second;
}

}  // namespace tablecast
