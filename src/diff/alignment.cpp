#include "diff/alignment.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "diff/hash_files.h"

namespace tablecast::query {
namespace {

using Waiting = std::unordered_multimap<std::uint64_t, std::int64_t>;

bool pair_off(StoredHashes& side, Waiting& others) {
  const auto found = side.has_ended() ? others.end() : others.find(side.hash());
  if (found == others.end()) return false;
  others.erase(found);
  side.advance();
  return true;
}

void set_aside(StoredHashes& side, Waiting& waiting) {
  if (side.has_ended()) return;
  waiting.emplace(side.hash(), side.row());
  side.advance();
}

std::vector<std::int64_t> rows_of(const Waiting& waiting) {
  auto rows = waiting | std::views::values | std::ranges::to<std::vector>();
  std::ranges::sort(rows);
  return rows;
}

}  // namespace

std::optional<UnmatchedRows> align(const Scan& old, const Scan& current, const Workspace& workspace) {
  constexpr std::size_t bytes_per_waiting_row = 64;
  const auto most_waiting = workspace.memory_bytes / bytes_per_waiting_row;
  if (std::cmp_greater(std::abs(old.rows - current.rows), most_waiting)) return std::nullopt;

  StoredHashes left(old, workspace);
  StoredHashes right(current, workspace);
  Waiting left_waiting, right_waiting;
  while (!left.has_ended() || !right.has_ended()) {
    if (!left.has_ended() && !right.has_ended() && left.hash() == right.hash()) {
      left.advance();
      right.advance();
    } else if (!pair_off(left, right_waiting) && !pair_off(right, left_waiting)) {
      set_aside(left, left_waiting);
      set_aside(right, right_waiting);
      if (left_waiting.size() + right_waiting.size() > most_waiting) return std::nullopt;
    }
  }
  return UnmatchedRows{rows_of(left_waiting), rows_of(right_waiting)};
}

}  // namespace tablecast::query
