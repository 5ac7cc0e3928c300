// 128-bit hashes of rows: XXH3 over a canonical encoding, in which no two different rows of one schema are alike.
// Null equals null, and every NaN equals every other; 0.0 and -0.0 differ.
#pragma once

#include <compare>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "store/parquet/batch.h"

namespace tablecast::store {

struct Hash {
  std::uint64_t low = 0;
  std::uint64_t high = 0;

  auto operator<=>(const Hash&) const = default;
};

// By value, 0.0 and -0.0 are alike, as in SQL.
enum class Equality { bits, value };

// Stored beside anything that outlives the process. Change it with the encoding.
constexpr std::string_view row_hash_algorithm = "xxh3-128/1";

// One per row of a canonical batch: over the given columns, or over all.
std::vector<Hash> hash_rows(const arrow::RecordBatch& batch, std::span<const int> columns,
                            Equality equality = Equality::bits);
std::vector<Hash> hash_rows(const arrow::RecordBatch& batch, Equality equality = Equality::bits);

}  // namespace tablecast::store
