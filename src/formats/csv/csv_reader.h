// Reads the CSV files of one slot (one output of a source) into tables, on all cores and usually in one pass.
//
// Types are guessed from each file's first block, and files are cut into pieces at what look like row starts. Each
// piece becomes a Parquet file while all its values are profiled. Both guesses are then checked: a piece that began
// inside a quoted field, or whose types turn out too narrow, is read again.
#pragma once

#include <span>
#include <vector>

#include "connect/connector.h"
#include "formats/csv/csv_layout.h"
#include "model/scan.h"

namespace tablecast::formats {

// One frame for each file. `earlier` is as for plan_conversions.
std::vector<Scan> read_csv(const connect::Session& session, std::span<const CsvFile> files, const ReadOptions& options,
                           const Schema& earlier);

}  // namespace tablecast::formats
