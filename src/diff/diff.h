// The net difference between two frames, whatever the order of their rows.
//
// Files that both share are not read. Large frames are aligned by their stored hashes, which leaves few rows to look
// at. Failing that, each row is hashed, and hashes are matched a partition at a time. Only write() reads again, for the
// rows that changed. A join would move every value instead of 32 bytes a row. Memory is bounded but for four bits a
// row.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "diff/key_index.h"
#include "diff/net_change.h"
#include "diff/projection.h"
#include "model/scan.h"

namespace tablecast::diff {

constexpr std::string_view op_column = "_op";

struct ChangeCounts {
  std::int64_t inserted = 0;
  std::int64_t updated = 0;
  std::int64_t deleted = 0;
};

class Diff {
 public:
  // `keys`, if any, must be unique in both frames. Without them a row is known by all its values, and duplicates count.
  // The old rows are compared as a Projection shows them, and one that loses a value in that has changed.
  Diff(Scan old, Scan current, const std::vector<std::string>& keys, const Workspace& workspace);

  const ChangeCounts& counts() const { return counts_; }
  const std::vector<std::string>& lost_columns() const { return projection_.lost_columns(); }

  // A frame in the scratch folder with the current schema and `op`: first the deleted rows ("d"), then the inserted
  // ("i") and updated ("u") ones with their new values. It has at most `limit` rows of each kind.
  Scan write(std::string_view op = op_column, std::int64_t limit = std::numeric_limits<std::int64_t>::max()) const;

  // The same rows as two frames, in which the deleted ones are as they were: in the old schema, and `op`.
  std::array<Scan, 2> write_apart(std::string_view op, std::int64_t limit) const;

  // What some updated rows were: a batch of one row, in the old schema, for each `wanted` hash of their keys.
  std::map<Hash, store::Batch> before_update(const std::vector<std::string>& keys, const std::set<Hash>& wanted) const;

  // The deleted and the inserted rows, where there are no keys and the schemas are equal.
  RowExchange exchange() const;

 private:
  enum class Side { old, current };

  void leave_out_shared_files(bool has_keys);
  bool match_by_alignment(const std::vector<std::string>& keys);
  void hash(Side side, const std::vector<std::string>& keys, Partitions& partitions) const;
  void match(const Partitions& old, const Partitions& current);
  // `schema` is either side's, with the op column.
  std::vector<DataFile> write(Side side, const Schema& schema, std::int64_t limit) const;

  Workspace workspace_;
  Scan old_;
  Scan current_;
  Projection projection_;
  ChangeCounts counts_;
  std::vector<bool> deleted_;  // These two for each old row.
  std::vector<bool> replaced_;
  std::vector<bool> inserted_;  // These two for each current row.
  std::vector<bool> updated_;
};

// A name for the op column that `schema` does not use.
std::string unused_op_column(const Schema& schema);

}  // namespace tablecast::diff
