#include "diff/row_guard.h"

#include "diff/keys.h"
#include "store/parquet/scan_reader.h"

namespace tablecast::diff {
namespace {

constexpr std::uint64_t never_used = 0;
constexpr std::uint64_t vacated = 1;
constexpr std::uint64_t key_bits = 0xFFFF'FFFF'0000'0000;
constexpr std::uint64_t in_use = std::uint64_t{1} << 63;

}  // namespace

RowGuard::RowGuard(const Scan& table, std::vector<std::string> keys, std::int64_t more_rows, const Workspace& workspace)
    : keys_(std::move(keys)),
      path_(workspace.scratch.new_file(".guard")),
      file_(path_, (2 * (table.rows + more_rows) + 16'384) * sizeof(std::uint64_t)) {
  std::filesystem::remove(path_);
  take_all(Step::fill, table, workspace);
}

bool RowGuard::has_room_for(std::int64_t rows) const { return used_ + rows < std::ssize(slots_) / 5 * 4; }

bool RowGuard::follow(const RowExchange& change, const Workspace& workspace) {
  return has_room_for(change.added.rows) && take_all(Step::remove, change.removed, workspace) &&
         take_all(Step::add, change.added, workspace);
}

bool RowGuard::take_all(Step step, const Scan& rows, const Workspace& workspace) {
  constexpr std::size_t lookahead = 16;
  const auto positions = key_positions(rows.schema, keys_);
  store::ScanReader reader(rows);
  while (const auto batch = reader.next()) {
    workspace.check_not_stopped();
    const auto keys = hash_rows(*batch, positions);
    const auto contents = hash_rows(*batch);
    for (std::size_t row = 0; row < keys.size(); ++row) {
      if (row + lookahead < keys.size()) __builtin_prefetch(&slots_[keys[row + lookahead].low % slots_.size()]);
      if (!take(step, keys[row], contents[row])) return false;
    }
  }
  return true;
}

bool RowGuard::take(Step step, const Hash& key, const Hash& content) {
  const std::uint64_t entry = in_use | (key.high & key_bits) | (content.low & ~key_bits);
  std::uint64_t* free = nullptr;
  auto at = key.low % slots_.size();
  for (; slots_[at] != never_used; at = at + 1 == slots_.size() ? 0 : at + 1) {
    if (step == Step::remove && slots_[at] == entry) {
      slots_[at] = vacated;
      return true;
    }
    if (step == Step::add && (slots_[at] & key_bits) == (entry & key_bits)) return false;
    if (slots_[at] == vacated && free == nullptr) free = &slots_[at];
  }
  if (step == Step::remove) return false;
  if (free == nullptr) ++used_;
  *(free != nullptr ? free : &slots_[at]) = entry;
  return true;
}

}  // namespace tablecast::diff
