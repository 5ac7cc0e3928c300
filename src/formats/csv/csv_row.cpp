#include "formats/csv/csv_row.h"

#include <algorithm>

#include "base/calendar.h"
#include "base/text.h"
#include "formats/cell_array.h"
#include "formats/number_text.h"

namespace tablecast::connect {

CsvRow::CsvRow(std::span<const Cell> scanned, std::int64_t first_byte, std::int64_t end_byte)
    : begin(first_byte), end(end_byte) {
  for (const Cell& cell : scanned) {
    if (cells.emplace_back(trim(cell.text())).empty()) continue;
    ++filled;
    reach = cells.size();
  }
  const auto has_space = [](const Cell& cell) { return !cell.quoted && cell.text().starts_with(' '); };
  is_spaced = scanned.size() > 1 && std::ranges::all_of(scanned.subspan(1), has_space);
}

const std::string& CsvRow::lead() const { return *std::ranges::find_if_not(cells, &std::string::empty); }

std::string CsvRow::excerpt() const {
  auto shown = cells;
  std::erase(shown, "");
  return connect::excerpt(join(shown, ", "));
}

void copy_rows(CsvScanner& scanner, std::int64_t rows_to_skip, std::vector<CsvRow>& rows,
               const std::function<bool()>& wants_more) {
  std::vector<Cell> cells;
  bool follows_blank = false;
  while (wants_more() && scanner.next_block()) {
    for (auto begin = scanner.offset(); wants_more() && scanner.next_row(cells); begin = scanner.offset()) {
      if (cells.empty() || rows_to_skip-- > 0) continue;
      CsvRow row(cells, begin, scanner.offset());
      row.follows_blank = std::exchange(follows_blank, row.filled == 0);
      if (row.filled > 0) rows.push_back(std::move(row));
    }
  }
}

bool is_value(const std::string& cell) {
  return scan_number(cell) || scan_time(cell) || scan_amount(cell, '.') || scan_amount(cell, ',');
}

std::size_t count_words(const std::string& cell) { return cell.empty() ? 0 : std::ranges::count(cell, ' ') + 1; }

}  // namespace tablecast::connect
