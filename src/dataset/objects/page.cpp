#include "dataset/objects/page.h"

#include <algorithm>

#include "base/limits.h"
#include "dataset/schema/object_value.h"

namespace tablecast::dataset {

using connect::sql::Row;

bool Page::has_room_for(Row object) const {
  return !first_left_out_ || order_.precedes(object, first_left_out_->row());
}

void Page::add(Row object) {
  const auto place =
      std::ranges::partition_point(objects_, [&](const OwnedRow& kept) { return order_.precedes(kept.row(), object); });
  objects_.emplace(place, object);
  bytes_ += row_bytes(object);
  while (objects_.size() > count_ || (bytes_ > limits::page_bytes && objects_.size() > 1)) {
    bytes_ -= row_bytes(objects_.back().row());
    first_left_out_ = std::move(objects_.back());
    objects_.pop_back();
  }
}

}  // namespace tablecast::dataset
