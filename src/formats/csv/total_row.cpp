#include "formats/csv/total_row.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "base/text.h"
#include "formats/csv/csv_blocks.h"
#include "formats/csv/row_label.h"
#include "formats/number_text.h"

namespace tablecast::formats {
namespace {

constexpr std::size_t most_summary_rows = 6;

// The cell of a row that says most for a total.
struct Label {
  Label(const CsvRow& row, const CsvLayout& layout) {
    for (std::size_t index = 0; index < row.reach; ++index) {
      const auto found = total_label(row.cells[index], layout.columns);
      if (found <= kind) continue;
      kind = found;
      column = index;
    }
  }

  TotalLabel kind = TotalLabel::none;
  std::size_t column = 0;
};

// What a cell of a labelled row says. The later, the more it says for a total.
// A sure sum has too many terms and digits to come about by chance.
enum class Sign { other_text, other_number, nothing, sum, sure_sum };

double rounding_of(const Amount& amount) { return std::pow(10.0, -amount.decimals) / 2; }

bool has_three_digits(const Amount& amount) {
  double digits = std::round(std::abs(amount.value) * std::pow(10.0, amount.decimals));
  while (digits >= 100 && std::fmod(digits, 10) == 0) digits /= 10;
  return digits >= 100;
}

// Where a number stands among a column's. That checks a median without keeping the column.
struct Rank {
  Amount amount;
  double below = 0;
  double above = 0;
};

// A column's numbers, under one decimal mark.
struct Sum {
  void add(const Amount& amount) {
    sum += amount.value;
    size += std::abs(amount.value);
    least = std::min(least, amount.value);
    most = std::max(most, amount.value);
    last = amount.value;
    decimals = std::max(decimals, amount.decimals);
    ++count;
    for (Rank& rank : ranks) {
      if (amount.value < rank.amount.value - rounding_of(rank.amount)) ++rank.below;
      if (amount.value > rank.amount.value + rounding_of(rank.amount)) ++rank.above;
    }
  }

  bool has(Statistic statistic, const Amount& figure) const {
    const auto is = [&](long double value) {
      return std::abs(value - figure.value) <= rounding_of(figure) + size * 1e-12;
    };
    const auto is_middle = [&](const Rank& rank) {
      return rank.amount.value == figure.value && 2 * std::max(rank.below, rank.above) <= count;
    };
    if (count == 0 || misses_numbers) return false;
    switch (statistic) {
      case Statistic::mean: return is(sum / count);
      case Statistic::median: return std::ranges::any_of(ranks, is_middle);
      case Statistic::count: return is(count);
      case Statistic::least: return is(least);
      case Statistic::most: return is(most);
    }
    return false;
  }

  Sign judge(const Amount& total, bool may_be_row_number) const {
    if (misses_numbers) return Sign::other_number;
    const auto error = static_cast<double>(std::abs(sum - total.value));
    const double own_rounding = rounding_of(total);
    const double terms_rounding = std::pow(10.0, -decimals) / 2 * (count + 1);
    // Rounding explains a small error only, and proves nothing in whole numbers.
    double allowed = size * 1e-12;
    if (total.decimals < decimals) allowed += std::min(own_rounding, size * 0.02);
    if (decimals > 0) allowed += std::min(terms_rounding, size * 0.005);
    if (error <= allowed) {
      if (size == 0 || (may_be_row_number && total.value == last + 1)) return Sign::nothing;
      return count > 2 && has_three_digits(total) && total.value != most ? Sign::sure_sum : Sign::sum;
    }
    if (error <= std::min(terms_rounding, size * 0.02) || total.value == count) return Sign::nothing;
    // Prices and rates are averaged, perhaps by weight.
    const bool is_average = total.value >= least && total.value <= most &&
                            (total.decimals > 0 || std::abs(sum / count - total.value) <= own_rounding);
    return is_average ? Sign::nothing : Sign::other_number;
  }

  long double sum = 0;
  double size = 0;
  double least = std::numeric_limits<double>::infinity();
  double most = -least;
  double last = 0;
  double count = 0;
  int decimals = 0;
  bool misses_numbers = false;  // Some have the other mark, so this one proves nothing.
  std::vector<Rank> ranks;
};

// The decimal mark is not settled yet, so both are tried.
class Tally {
 public:
  // Call it before add().
  void expect_median(std::string_view cell) {
    for (auto& [mark, sum] : sums_) {
      if (const auto amount = scan_amount(cell, mark)) sum.ranks.push_back({*amount});
    }
  }

  void add(std::string_view cell) {
    if (cell.empty()) return;
    ++filled_;
    if (first_.empty()) first_ = cell;
    is_constant_ = is_constant_ && cell == first_;
    for (auto& [mark, sum] : sums_) {
      if (const auto amount = scan_amount(cell, mark)) {
        sum.add(*amount);
      } else if (!sum.misses_numbers) {
        sum.misses_numbers = scan_amount(cell, mark == '.' ? ',' : '.').has_value();
      }
    }
  }

  bool is_filler(const std::string& cell) const {
    return (!is_value(cell) && !has_words(cell)) || to_lower(cell) == "n/a" || (is_constant_ && cell == first_) ||
           total_label(cell, {}) == TotalLabel::plain;
  }

  bool has(Statistic statistic, const std::string& cell) const {
    if (statistic == Statistic::count && parse_integer(cell) == filled_) return true;
    return std::ranges::any_of(sums_, [&](const auto& entry) {
      const auto amount = scan_amount(cell, entry.first);
      return amount && entry.second.has(statistic, *amount);
    });
  }

  Sign judge(const std::string& cell, bool may_be_row_number) const {
    auto sign = is_filler(cell) ? Sign::nothing : Sign::other_text;
    for (const auto& [mark, sum] : sums_) {
      if (const auto amount = scan_amount(cell, mark)) sign = std::max(sign, sum.judge(*amount, may_be_row_number));
    }
    return sign;
  }

 private:
  std::array<std::pair<char, Sum>, 2> sums_{{{'.', {}}, {',', {}}}};
  std::string first_;
  std::int64_t filled_ = 0;
  bool is_constant_ = true;
};

std::vector<Tally> tally_above(const connect::Session& session, const Path& file, CsvLayout layout,
                               const ReadOptions& options, std::span<const CsvRow> summary) {
  std::vector<Tally> tallies(layout.columns.size());
  for (const CsvRow& row : summary) {
    if (named_statistic(row.lead()) != Statistic::median) continue;
    for (std::size_t column = 0; column < std::min(row.reach, tallies.size()); ++column)
      tallies[column].expect_median(row.cells[column]);
  }
  layout.end = summary.front().begin;
  for (CsvBlocks blocks(file, layout, options, layout.begin, layout.end); blocks.next();) {
    connect::throw_if_stopped(session.stop);
    for (std::size_t column = 0; column < tallies.size(); ++column) {
      const auto has_figure = [&](const CsvRow& row) { return column < row.reach && !row.cells[column].empty(); };
      if (std::ranges::none_of(summary, has_figure)) continue;
      for (const Cell& cell : blocks.column(column)) tallies[column].add(cell.unpadded());
    }
  }
  return tallies;
}

enum class Verdict { data, doubtful, statistic, total };

// Whether its numbers are the statistic that it names. Max may be a player, and Media a department.
bool is_statistic(const CsvRow& row, std::span<const Tally> tallies, const ReadOptions& options) {
  const auto statistic = named_statistic(row.lead());
  if (!statistic) return false;
  bool has_figure = false;
  for (std::size_t column = 0; column < row.reach; ++column) {
    const auto& cell = row.cells[column];
    if (&cell == &row.lead() || std::ranges::contains(options.null_values, cell)) continue;
    if (tallies[column].has(*statistic, cell)) {
      has_figure = true;
    } else if (!tallies[column].is_filler(cell)) {
      return false;
    }
  }
  return has_figure;
}

Verdict judge(const CsvRow& row, std::span<const Tally> tallies, const CsvLayout& layout, const ReadOptions& options) {
  if (row.reach > tallies.size()) return Verdict::data;
  const Label label(row, layout);
  std::vector<Sign> signs;
  for (std::size_t column = 0; label.kind != TotalLabel::none && column < row.reach; ++column) {
    if (column == label.column || std::ranges::contains(options.null_values, row.cells[column])) continue;
    signs.push_back(tallies[column].judge(row.cells[column], column < label.column));
  }
  const auto sure_sums = std::ranges::count(signs, Sign::sure_sum);
  const auto sums = sure_sums + std::ranges::count(signs, Sign::sum);
  const auto texts = std::ranges::count(signs, Sign::other_text);
  const bool adds_up = sums > 0 && sums >= 2 * (texts + std::ranges::count(signs, Sign::other_number));
  if (adds_up && (label.kind == TotalLabel::plain || (label.kind == TotalLabel::phrase && sure_sums > 0)))
    return Verdict::total;
  if (is_statistic(row, tallies, options)) return Verdict::statistic;
  return sums > 0 || (texts == 0 && label.kind == TotalLabel::plain) ? Verdict::doubtful : Verdict::data;
}

}  // namespace

Totals find_totals(const connect::Session& session, const Path& file, const CsvLayout& layout,
                   const ReadOptions& options, std::span<const CsvRow> last_rows) {
  const auto is_labelled = [&](const CsvRow& row) { return Label(row, layout).kind != TotalLabel::none; };
  const auto is_summary = [&](const CsvRow& row) { return is_labelled(row) || named_statistic(row.lead()); };
  std::size_t count = 0;
  while (count < std::min(last_rows.size(), most_summary_rows) && is_summary(last_rows.last(count + 1).front()))
    ++count;
  auto summary = last_rows.last(count);
  const auto is_candidate = [&](const CsvRow& row) {
    return is_labelled(row) && std::ranges::any_of(row.cells, is_value);
  };
  if (std::ranges::none_of(summary, is_candidate)) return {};

  // The first of these rows may be data with an unlucky name, so the summary is tried from each in turn.
  auto tallies = tally_above(session, file, layout, options, summary);
  const auto verdict_on = [&](const CsvRow& row) { return judge(row, tallies, layout, options); };
  Totals totals;
  for (; !summary.empty(); summary = summary.subspan(1)) {
    const CsvRow& first = summary.front();
    const auto total = std::ranges::find(summary, Verdict::total, verdict_on);
    const bool is_proven = total != summary.end() && std::ranges::all_of(summary, [&](const CsvRow& row) {
                             return verdict_on(row) >= Verdict::statistic;
                           });
    if (is_proven && (summary.size() != 2 || total == summary.begin())) return {.rows = summary.size()};
    if (!totals.doubted && total != summary.end()) totals.doubted = *total;
    if (!totals.doubted && summary.size() == 1 && verdict_on(first) == Verdict::doubtful) totals.doubted = first;
    for (std::size_t column = 0; column < std::min(first.reach, tallies.size()); ++column) {
      tallies[column].add(first.cells[column]);
    }
    // The total below "Min,0" holds whether that is a statistic or a person.
    if (is_proven) return verdict_on(*total) == Verdict::total ? Totals{1, first} : Totals{.rows = 2};
  }
  return totals;
}

}  // namespace tablecast::formats
