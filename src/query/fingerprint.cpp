#include "query/fingerprint.h"

#include <algorithm>

#include "query/row_hash.h"
#include "store/scan_reader.h"

namespace tablecast::query {

std::string sum_of_rows(const Scan& scan, const Workspace& workspace) {
  Hash sum;
  store::ScanReader reader(scan);
  while (const auto batch = reader.next()) {
    workspace.check_not_stopped();
    for (const auto& hash : hash_rows(*batch)) {
      sum.low += hash.low;
      sum.high += hash.high + (sum.low < hash.low ? 1 : 0);
    }
  }
  return formatted("{}:{:016x}{:016x}", row_hash_algorithm, sum.high, sum.low);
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

}  // namespace tablecast::query
