#include "diff/key_index.h"

#include <algorithm>

namespace tablecast::query {

KeyIndex::Entry& KeyIndex::add(const HashedRow& row) {
  if (2 * entries_.size() >= slots_.size()) {
    slots_.assign(2 * slots_.size(), 0);
    for (std::size_t place = 0; const auto& entry : entries_) slot_for(entry.row.key) = ++place;
  }
  auto& slot = slot_for(row.key);
  if (slot == 0) {
    entries_.push_back({row});
    slot = entries_.size();
  }
  Entry& entry = entries_[slot - 1];
  ++entry.count;
  return entry;
}

void KeyIndex::add_latest(const HashedRow& row) {
  if (Entry& entry = add(row); entry.row.row < row.row) entry.row = row;
}

KeyIndex::Entry* KeyIndex::find(const Hash& key) {
  const auto slot = slot_for(key);
  return slot == 0 ? nullptr : &entries_[slot - 1];
}

void KeyIndex::clear() {
  entries_.clear();
  std::ranges::fill(slots_, 0);
}

std::size_t& KeyIndex::slot_for(const Hash& key) {
  for (auto at = key.low;; ++at) {
    auto& slot = slots_[at & (slots_.size() - 1)];
    if (slot == 0 || entries_[slot - 1].row.key == key) return slot;
  }
}

}  // namespace tablecast::query
