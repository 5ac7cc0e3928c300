// Chooses the types of a slot's CSV files. Columns of one name get one type, whichever files they are in.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "formats/cell_array.h"
#include "formats/csv/csv_layout.h"
#include "formats/inference/value_profile.h"

namespace tablecast::connect {

// What is known of one file.
struct CsvSurvey {
  CsvLayout layout;
  std::vector<ValueProfile> profiles;  // Beside the layout's columns.
};

// Beside a file's columns. One that has neither a name nor a value is left out.
using CsvConversions = std::vector<std::optional<Conversion>>;

struct CsvPlan {
  std::vector<CsvConversions> files;
  std::vector<std::string> warnings;
};

// `earlier` is the slot's schema in the last run, if its files follow on from those.
CsvPlan plan_conversions(std::span<const CsvSurvey> surveys, const ReadOptions& options, const Schema& earlier);

}  // namespace tablecast::connect
