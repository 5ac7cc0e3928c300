// The rows of totals that end a report. A label alone proves nothing, since a firm may be called Total, and neither do
// sums alone, since 3 follows 1 and 2.
#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "connect/connector.h"
#include "formats/csv/csv_layout.h"

namespace tablecast::formats {

struct Totals {
  std::size_t rows = 0;           // A total, and any statistics such as an average around it.
  std::optional<CsvRow> doubted;  // Labelled as one of those, but without proof.
};

// `last_rows` end the table. If one has a total's label, this reads all the rows above. Throws RowError.
Totals find_totals(const connect::Session& session, const Path& file, const CsvLayout& layout,
                   const ReadOptions& options, std::span<const CsvRow> last_rows);

}  // namespace tablecast::formats
