// The distinct keys among some rows. However often a key repeats, it takes one entry.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "diff/partitions.h"

namespace tablecast::query {

class KeyIndex {
 public:
  struct Entry {
    HashedRow row;  // The first with its key, unless the caller puts another.
    std::int64_t count = 0;
    std::int64_t taken = 0;  // For the caller.
  };

  // An entry lasts until the next add.
  Entry& add(const HashedRow& row);
  // Keeps the row with the highest number for its key.
  void add_latest(const HashedRow& row);
  Entry* find(const Hash& key);
  std::span<const Entry> entries() const { return entries_; }
  void clear();

 private:
  std::size_t& slot_for(const Hash& key);

  std::vector<Entry> entries_;
  std::vector<std::size_t> slots_ = std::vector<std::size_t>(64);  // Places in entries_, from 1. At most half are used.
};

}  // namespace tablecast::query
