// Rows as CSV that reads back the same: a null is an empty field, and empty text is quoted.
#pragma once

#include <string>

#include "model/schema.h"
#include "store/parquet/batch.h"

namespace tablecast::store {

struct CsvStyle {
  char separator = ',';
  char quote = '"';
  std::string line_end = "\n";
  std::string null_text;
  // Puts an apostrophe before text that a spreadsheet would run as a formula. This changes those values.
  bool escape_formulas = false;
};

void append_csv_header(std::string& out, const Schema& schema, const CsvStyle& style);
void append_csv_rows(std::string& out, const arrow::RecordBatch& batch, const CsvStyle& style);

}  // namespace tablecast::store
