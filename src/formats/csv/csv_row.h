// A row that is copied out of a CSV file, to judge what part it plays: a title, the header, data or a footer.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "formats/csv/csv_scanner.h"

namespace tablecast::connect {

struct CsvRow {
  CsvRow(std::span<const Cell> scanned, std::int64_t first_byte, std::int64_t end_byte);

  // The first cell that is not empty. There must be one.
  const std::string& lead() const;
  // The cells that are not empty, for a message.
  std::string excerpt() const;

  std::int64_t begin = 0;
  std::int64_t end = 0;
  std::vector<std::string> cells;  // Without padding.
  std::size_t filled = 0;          // How many are not empty.
  std::size_t reach = 0;           // How many there are up to the last of those.
  bool follows_blank = false;
  bool is_spaced = false;  // A space follows each separator.
};

// Adds the scanner's rows that are not blank to `rows`, after `rows_to_skip` of any kind, while `wants_more`. Throws
// RowError.
void copy_rows(CsvScanner& scanner, std::int64_t rows_to_skip, std::vector<CsvRow>& rows,
               const std::function<bool()>& wants_more);

// Whether it is a number, a date or a time, as names are not.
bool is_value(const std::string& cell);

std::size_t count_words(const std::string& cell);

}  // namespace tablecast::connect
