#include "diff/fingerprint.h"

#include <algorithm>

#include "store/parquet/row_hash.h"
#include "store/parquet/scan_reader.h"

namespace tablecast::diff {
namespace {

class RowSum {
 public:
  void add(const arrow::RecordBatch& batch) {
    for (const auto& hash : hash_rows(batch)) {
      sum_.low += hash.low;
      sum_.high += hash.high + (sum_.low < hash.low ? 1 : 0);
    }
  }

  std::string text() const { return formatted("{}:{:016x}{:016x}", row_hash_algorithm, sum_.high, sum_.low); }

 private:
  Hash sum_;
};

}  // namespace

std::string sum_of_rows(const Scan& scan, const Workspace& workspace) {
  RowSum sum;
  store::ScanReader reader(scan);
  while (const auto batch = reader.next()) {
    workspace.check_not_stopped();
    sum.add(*batch);
  }
  return sum.text();
}

std::string sum_of_rows(std::span<const store::Batch> batches) {
  RowSum sum;
  for (const auto& batch : batches) sum.add(*batch);
  return sum.text();
}

bool is_identical(const Scan& a, const Scan& b, const Workspace& workspace) {
  if (a.schema != b.schema || a.rows != b.rows) return false;
  store::ScanReader reader_of_a(a);
  store::ScanReader reader_of_b(b);
  std::vector<Hash> ahead;  // Of b.
  while (const auto batch = reader_of_a.next()) {
    workspace.check_not_stopped();
    const auto hashes = hash_rows(*batch);
    while (ahead.size() < hashes.size()) {
      const auto more = reader_of_b.next();
      if (!more) return false;
      ahead.append_range(hash_rows(*more));
    }
    if (!std::equal(hashes.begin(), hashes.end(), ahead.begin())) return false;
    ahead.erase(ahead.begin(), ahead.begin() + std::ssize(hashes));
  }
  return true;
}

}  // namespace tablecast::diff
