// What lies below a table and is no part of it: the rows that `skip_footer` counts, or else notes and totals.
//
// Only the end of the file is read, unless a row there is labelled as a total and its sums must be checked.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "connect/connector.h"
#include "formats/csv/csv_layout.h"

namespace tablecast::formats {

struct CsvFooter {
  std::int64_t table_end = 0;
  std::vector<CsvRow> skipped;    // Without being asked to.
  std::optional<CsvRow> doubted;  // Kept, though it may be no data.
};

// Throws RowError, or Error if there are fewer rows than `skip_footer` counts.
CsvFooter find_footer(const connect::Session& session, const Path& file, const CsvLayout& layout,
                      const ReadOptions& options);

}  // namespace tablecast::formats
