#include "value/value.h"

#include "base/error.h"

namespace tablecast::connect::sql {

Ticks Ticks::of(std::int64_t count, std::int64_t per_second) {
  const Ticks ticks{count / per_second, count % per_second * (nanos_per_second / per_second)};
  return ticks.nanos < 0 ? Ticks{ticks.seconds - 1, ticks.nanos + nanos_per_second} : ticks;
}

std::int64_t Ticks::count(std::int64_t per_second) const {
  const auto nanos_per_tick = nanos_per_second / per_second;
  if (nanos % nanos_per_tick != 0) fail(Code::invalid, "its fraction of a second would be rounded");
  const Int128 total = Int128{seconds} * per_second + nanos / nanos_per_tick;
  if (total < INT64_MIN || total > INT64_MAX) fail(Code::invalid, "it is out of range");
  return static_cast<std::int64_t>(total);
}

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

}  // namespace tablecast::connect::sql
