// Checks, without reading a keyed table, that a change fits it: that it holds the rows to remove, and lacks the keys to
// add. A log cannot always be believed, as a source may be written with its log turned off.
//
// It is a hash table in a scratch file, with 32 bits of each row's key and 32 of its values. Where two keys collide it
// says no to a good change, which only costs a scan.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "diff/key_index.h"
#include "diff/net_change.h"
#include "store/parquet/row_hash.h"

namespace tablecast::diff {

class RowGuard {
 public:
  // Reads the whole table. There is room for at least `more_rows` others.
  RowGuard(const Scan& table, std::vector<std::string> keys, std::int64_t more_rows, const Workspace& workspace);

  bool has_room_for(std::int64_t rows) const;
  // Follows the change if it fits. After false, or a throw, this is of no more use.
  bool follow(const RowExchange& change, const Workspace& workspace);

 private:
  enum class Step { fill, remove, add };

  bool take_all(Step step, const Scan& rows, const Workspace& workspace);
  bool take(Step step, const Hash& key, const Hash& content);

  std::vector<std::string> keys_;
  Path path_;
  MappedFile file_;
  std::span<std::uint64_t> slots_ = file_.as<std::uint64_t>();
  std::int64_t used_ = 0;  // Vacated slots too.
};

}  // namespace tablecast::diff
