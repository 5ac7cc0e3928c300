#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "dataset/location/kept_row.h"
#include "dataset/objects/sort_order.h"

namespace tablecast::dataset {

// Keeps the first of the objects that it is offered in any order: `count` of them, or as many as limits::page_bytes
// allows.
class Page {
 public:
  Page(const SortOrder& order, std::size_t count) : order_(order), count_(count) {}

  // False if the object is known to come after the page.
  bool has_room_for(connect::sql::Row object) const;
  // It must have room.
  void add(connect::sql::Row object);

  bool has_more() const { return first_left_out_.has_value(); }
  const std::vector<OwnedRow>& objects() const { return objects_; }

 private:
  const SortOrder& order_;
  std::size_t count_;
  std::vector<OwnedRow> objects_;  // In order.
  std::size_t bytes_ = 0;
  std::optional<OwnedRow> first_left_out_;
};

}  // namespace tablecast::dataset
