// Works out from a file's first rows how it is laid out: its separator, any title above the table, and its header.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "formats/csv/csv_scanner.h"
#include "formats/read_options.h"

namespace tablecast::formats {

// A row that is copied out of a CSV file, to judge what part it plays: a title, the header, data or a footer.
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

// A file of UTF-8 CSV.
struct CsvFile {
  InputFile input;
  // Set if it was made from a worksheet. Then exactly its text cells are quoted, and rows lack their last empty cells.
  std::optional<std::size_t> sheet_width;
};

struct CsvColumn {
  std::string name;
  bool is_unnamed = false;  // The header leaves it blank. If the rows do too, it is no column at all.
};

struct CsvLayout {
  CsvSyntax syntax;
  std::vector<CsvColumn> columns;
  // How many fields a row may have. Those past the columns must be empty.
  std::size_t fewest_fields = 0;
  std::size_t most_fields = 0;
  std::int64_t begin = 0;  // The bytes that hold the rows.
  std::int64_t end = 0;
  std::vector<CsvRow> title;  // Skipped without being asked to.
  std::vector<CsvRow> units;  // The first rows, if they hold text above columns of values. They are kept.
  // The file also reads as one column, whose name is the title and whose values hold the separator.
  bool may_be_one_column = false;
  // It is read as one column, but every value holds this usual separator equally often.
  std::optional<char> unused_separator;
};

// For a message.
std::string separator_text(char separator);

// Throws RowError, or Error for a file with no header.
CsvLayout find_layout(const CsvFile& file, const ReadOptions& options);

}  // namespace tablecast::formats
