// Reads one worksheet of an Excel file.
#pragma once

#include <string>

#include "connect/connector.h"
#include "formats/csv/csv_layout.h"

namespace tablecast::formats {

// Copies a worksheet into the scratch folder as CSV, row for row, so that both formats share their handling of titles,
// headers and types. `sheet` is a name, a number from 1, or empty for the first.
CsvFile sheet_as_csv(const connect::Session& session, const InputFile& workbook, const std::string& sheet);

// Whether two spellings, such as a number and a name, mean one sheet of the workbook.
bool is_same_sheet(const connect::Session& session, const InputFile& workbook, const std::string& one,
                   const std::string& other);

}  // namespace tablecast::formats
