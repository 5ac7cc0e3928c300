#include "connect/format/csv_layout.h"

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <tuple>

#include "base/limits.h"
#include "base/text.h"
#include "connect/format/number_text.h"
#include "connect/format/text_encoding.h"
#include "connect/format/time_text.h"

namespace tablecast::connect {
namespace {

constexpr std::size_t sample_rows = 100;
constexpr std::size_t sample_block_bytes = 16 * 1024;
constexpr std::size_t most_title_rows = 20;
// The rarer in ordinary text, the earlier: a tie goes to the first.
constexpr std::string_view usual_separators = "\t;|,";

struct Row {
  std::int64_t begin = 0;
  std::int64_t end = 0;
  std::vector<std::string> cells;  // Without padding.
  std::size_t filled = 0;          // How many are not empty.
  std::size_t reach = 0;           // How many there are up to the last of those.
  bool follows_blank = false;
  bool is_spaced = false;  // A space follows each separator.
};

// The first rows that are not blank, under one guess at the separator.
struct Sample {
  CsvSyntax syntax;
  std::vector<Row> rows;
  std::optional<RowError> error;  // What cut it short.
  std::size_t first = 0;          // The first row of the table.
};

Row copy_row(std::span<const Cell> cells) {
  Row row;
  for (const Cell& cell : cells) {
    if (row.cells.emplace_back(trim(cell.text())).empty()) continue;
    ++row.filled;
    row.reach = row.cells.size();
  }
  const auto is_spaced = [](const Cell& cell) { return !cell.quoted && cell.text().starts_with(' '); };
  row.is_spaced = cells.size() > 1 && std::ranges::all_of(cells.subspan(1), is_spaced);
  return row;
}

Sample take_sample(const ByteReader& bytes, const CsvLayout& layout, std::int64_t rows_to_skip) {
  Sample sample{.syntax = layout.syntax};
  CsvScanner scanner(bytes, layout.syntax, layout.begin, layout.end, sample_block_bytes);
  std::vector<Cell> cells;
  bool follows_blank = false;
  const auto wants_more = [&] {
    if (sample.rows.size() < 2) return true;
    return sample.rows.size() < sample_rows && std::cmp_less(scanner.offset() - sample.rows[0].begin, limits::mebibyte);
  };
  try {
    while (wants_more() && scanner.next_block()) {
      for (auto begin = scanner.offset(); wants_more() && scanner.next_row(cells); begin = scanner.offset()) {
        if (cells.empty() || rows_to_skip-- > 0) continue;
        Row row = copy_row(cells);
        row.begin = begin;
        row.end = scanner.offset();
        row.follows_blank = std::exchange(follows_blank, row.filled == 0);
        if (row.filled > 0) sample.rows.push_back(std::move(row));
      }
    }
  } catch (const RowError& error) {
    sample.error = error;
  }
  return sample;
}

bool is_value(const std::string& cell) { return scan_number(cell) || scan_time(cell); }

// Whether the rows above `rows[index]` are a title, and it the header. A mistake would turn data into names, so there
// must be a positive sign; without one, a title makes the rows below it ragged, and the error says what to do.
bool is_header_below_title(std::span<const Row> rows, std::size_t index) {
  const Row& header = rows[index];
  const auto title = rows.first(index);
  const auto body = rows.subspan(index + 1);
  const auto first_name = std::ranges::find_if_not(header.cells, &std::string::empty);
  const auto fits = [&](const Row& row) { return row.reach <= header.cells.size() && row.filled > 1; };
  if (header.filled < 2 || is_value(*first_name)) return false;
  if (2 * std::ranges::count_if(body, fits) < std::ssize(body)) return false;

  const bool has_values = std::ranges::any_of(header.cells, is_value);
  const auto is_remark = [&](const Row& row) { return row.cells[0].starts_with('#'); };
  const auto is_one_cell = [&](const Row& row) {
    return row.filled == 1 && (!row.cells[0].empty() || header.cells[0].empty());
  };
  const auto is_caption = [&](const Row& row) {
    return is_one_cell(row) || (is_remark(row) && row.cells.size() != header.cells.size());
  };
  const auto is_narrower = [&](const Row& row) { return is_caption(row) || row.reach < header.reach; };
  if (header.follows_blank && std::ranges::all_of(title, is_caption)) return true;
  if (has_values || body.empty()) return false;
  const bool values_follow = std::ranges::any_of(body, [](const Row& row) {  //
    return std::ranges::any_of(row.cells, is_value);
  });
  if (header.follows_blank && values_follow) return std::ranges::all_of(title, is_narrower);
  if (!std::ranges::all_of(title, is_caption)) return false;
  return values_follow || is_remark(title[0]) || (header.filled > 2 && title[0].cells[0].contains(' '));
}

std::size_t find_header(std::span<const Row> rows) {
  for (std::size_t index = 1; index < std::min(rows.size(), most_title_rows + 1); ++index) {
    if (is_header_below_title(rows, index)) return index;
  }
  return 0;
}

// The greater, the likelier that the sample's separator is the right one.
auto plausibility(const Sample& sample) {
  const auto table = std::span(sample.rows).subspan(sample.first);
  if (table.empty() || table[0].cells.size() < 2) return std::tuple(0.0, std::ptrdiff_t{0}, std::size_t{0});
  const auto agrees = [&](const Row& row) {
    return row.cells.size() >= std::max<std::size_t>(table[0].reach, 2) && row.reach <= table[0].cells.size();
  };
  const auto agreeing = static_cast<double>(std::ranges::count_if(table, agrees));
  return std::tuple(agreeing / static_cast<double>(table.size() + (sample.error ? 1 : 0)),
                    -static_cast<std::ptrdiff_t>(sample.first), table[0].cells.size());
}

// As in "1,5;2,5". The first of several rows may be a header, with commas of its own.
bool has_commas_only_in_numbers(const Sample& sample) {
  const auto table = std::span(sample.rows).subspan(sample.first);
  const auto is_plain = [](const std::string& cell) {
    return !cell.contains(',') || scan_number(cell) || without_groups(cell, ',');
  };
  return std::ranges::all_of(table.subspan(table.size() > 1 ? 1 : 0),
                             [&](const Row& row) { return std::ranges::all_of(row.cells, is_plain); });
}

bool is_likelier(const Sample& sample, char separator, const Sample& best) {
  const auto [agreement, title, cells] = plausibility(sample);
  const auto [best_agreement, best_title, best_cells] = plausibility(best);
  // Where nothing splits the rows, the last guess, the comma, stands.
  if (best_agreement == 0) return true;
  if (agreement != best_agreement || title != best_title) return plausibility(sample) > plausibility(best);
  return cells > best_cells && (separator != ',' || !has_commas_only_in_numbers(best));
}

Sample best_sample(const ByteReader& bytes, CsvLayout layout, std::string_view separators, const ReadOptions& options) {
  std::optional<Sample> best;
  for (const char separator : separators) {
    if (separator == options.quote && separators.size() > 1) continue;
    layout.syntax.separator = separator;
    Sample sample = take_sample(bytes, layout, options.skip_rows.value_or(0));
    if (options.has_header && !options.skip_rows) sample.first = find_header(sample.rows);
    if (!best || is_likelier(sample, separator, *best)) best = std::move(sample);
  }
  return std::move(*best);
}

// Excel takes a first line such as `sep=;` for the separator. Moves `begin` past it.
std::optional<char> take_separator_line(const ByteReader& bytes, std::int64_t& begin) {
  const auto head = bytes.read(begin, 16);
  auto line = std::string_view(head).substr(0, head.find_first_of("\r\n"));
  const auto length = std::ssize(line);
  if (line.size() > 2 && line.starts_with('"') && line.ends_with('"')) line = line.substr(1, line.size() - 2);
  if (line.size() != 5 || !to_lower(line).starts_with("sep=")) return std::nullopt;
  begin += length + (head.substr(length).starts_with("\r\n") ? 2 : 1);
  return line.back();
}

// Before the line ends, and the end-of-file mark of DOS, that may close a file.
std::int64_t text_end(const ByteReader& bytes) {
  const auto from = std::max<std::int64_t>(bytes.size() - sample_block_bytes, 0);
  return from + static_cast<std::int64_t>(bytes.read(from, sample_block_bytes).find_last_not_of("\r\n\x1A") + 1);
}

// Blank and repeated names are filled in as Polars does.
std::vector<CsvColumn> name_columns(const std::vector<std::string>& header, bool has_header) {
  std::set<std::string> taken(header.begin(), header.end());
  std::map<std::string, int> repeats;
  std::vector<CsvColumn> columns;
  for (const auto& given : header) {
    const auto stem = given.empty() ? formatted("column_{}", columns.size() + 1) : given;
    auto name = stem;
    const auto [repeat, is_first] = repeats.emplace(stem, 0);
    if (given.empty() || !is_first) {
      while (!taken.insert(name).second) name = formatted("{}_duplicated_{}", stem, repeat->second++);
    }
    columns.push_back({std::move(name), has_header && given.empty()});
  }
  return columns;
}

}  // namespace

CsvLayout find_layout(const CsvFile& file, const ReadOptions& options) {
  const ByteReader bytes(file.input.path);
  CsvLayout layout{.syntax = {.quote = options.quote, .comment_prefix = options.comment_prefix},
                   .begin = text_start(bytes),
                   .end = text_end(bytes)};
  auto separator = file.sheet_width ? ',' : take_separator_line(bytes, layout.begin);
  if (options.separator) separator = options.separator;
  Sample sample = best_sample(bytes, layout, separator ? std::string_view(&*separator, 1) : usual_separators, options);
  layout.syntax = sample.syntax;
  if (!sample.rows.empty() && sample.rows[sample.first].is_spaced) {
    layout.syntax.space_follows_separator = true;
    sample = best_sample(bytes, layout, {&layout.syntax.separator, 1}, options);
  }
  if (sample.rows.empty() && sample.error) throw RowError(*sample.error);
  if (sample.rows.empty()) fail(Code::invalid, "It is empty: there is no row to take the columns from");

  const Row& first = sample.rows[sample.first];
  auto header = options.has_header ? first.cells : std::vector<std::string>(first.cells.size());
  header.resize(file.sheet_width.value_or(header.size()));
  layout.columns = name_columns(header, options.has_header);
  layout.title_rows = sample.first;
  layout.begin = options.has_header ? first.end : first.begin;
  layout.fewest_fields = file.sheet_width ? 0 : (options.has_header ? first.reach : header.size());
  layout.most_fields = header.size();

  // Some programs end each row, but not the header, with a separator. In one row alone, that is a stray separator.
  const auto body = std::span(sample.rows).subspan(sample.first + 1);
  const auto is_padded = [&](const Row& row) { return row.cells.size() > header.size() && row.reach <= header.size(); };
  if (!body.empty() && std::ranges::all_of(body, is_padded)) layout.most_fields = body[0].cells.size();
  return layout;
}

}  // namespace tablecast::connect
