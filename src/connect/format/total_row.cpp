#include "connect/format/total_row.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include <utf8proc.h>

#include "base/text.h"
#include "base/unicode.h"
#include "connect/format/csv_blocks.h"
#include "connect/format/number_text.h"

namespace tablecast::connect {
namespace {

constexpr std::size_t most_summary_rows = 6;
constexpr std::size_t most_label_words = 5;

constexpr std::string_view total_words =
    " total totals grandtotal subtotal sum sums overall all totale totali totales totaux totais totaal eindtotaal "
    "totalt"
    " alt totalsumma summe summen gesamt gesamtsumme gesamtergebnis gesamtbetrag insgesamt endsumme ergebnis summa suma"
    " soma somma somme som razem ogółem łącznie celkem součet spolu összesen végösszeg yhteensä kokku kopā viso toplam"
    " ukupno skupaj итого итог всего сумма разом всього усього общо σύνολο jumlah tổng รวม المجموع الإجمالي कुल 合計"
    " 合计 总计 總計 総計 計 합계 총계 ";
constexpr std::string_view figure_words =
    " average avg mean median count min minimum max maximum durchschnitt mittelwert anzahl moyenne promedio media média"
    " gemiddelde среднее 平均 ";

// In lower case.
std::vector<std::string> words_of(std::string_view text) {
  std::vector<std::string> words(1);
  while (!text.empty() && words.size() <= most_label_words + 1) {
    const auto character = static_cast<utf8proc_int32_t>(take_character(text).value_or(' '));
    const auto category = utf8proc_category(character);
    if (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_ME) {
      words.back() += to_utf8(utf8proc_tolower(character));
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

bool has_word_of(std::string_view list, const std::string& cell) {
  const auto words = words_of(cell);
  return words.size() <= most_label_words &&
         std::ranges::any_of(words, [&](const std::string& word) { return list.contains(" " + word + " "); });
}

bool says_total(const std::string& cell) { return has_word_of(total_words, cell); }

bool is_labelled_total(const CsvRow& row) { return std::ranges::any_of(row.cells, says_total); }

bool is_summary(const CsvRow& row) { return is_labelled_total(row) || has_word_of(figure_words, row.lead()); }

// What a cell of a labelled row says. The later, the more it says for a total.
enum class Sign { other_text, other_number, nothing, sum };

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
  }

  Sign judge(const Amount& total, bool may_be_row_number) const {
    const auto error = static_cast<double>(std::abs(sum - total.value));
    const double own_rounding = std::pow(10.0, -total.decimals) / 2;
    const double terms_rounding = std::pow(10.0, -decimals) / 2 * (count + 1);
    // Rounding explains a small error only, and proves nothing in whole numbers.
    double allowed = size * 1e-12;
    if (total.decimals < decimals) allowed += std::min(own_rounding, size * 0.02);
    if (decimals > 0) allowed += std::min(terms_rounding, size * 0.005);
    if (error <= allowed)
      return size == 0 || (may_be_row_number && total.value == last + 1) ? Sign::nothing : Sign::sum;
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
};

// The decimal mark is not settled yet, so both are tried.
class Tally {
 public:
  void add(std::string_view cell) {
    if (cell.empty()) return;
    if (first_.empty()) first_ = cell;
    is_constant_ = is_constant_ && cell == first_;
    for (auto& [mark, sum] : sums_) {
      if (const auto amount = scan_amount(cell, mark)) sum.add(*amount);
    }
  }

  Sign judge(const std::string& cell, bool may_be_row_number) const {
    const bool is_filler = says_total(cell) || (!is_value(cell) && words_of(cell).empty()) || to_lower(cell) == "n/a";
    auto sign = is_filler || (is_constant_ && cell == first_) ? Sign::nothing : Sign::other_text;
    for (const auto& [mark, sum] : sums_) {
      if (const auto amount = scan_amount(cell, mark)) sign = std::max(sign, sum.judge(*amount, may_be_row_number));
    }
    return sign;
  }

 private:
  std::array<std::pair<char, Sum>, 2> sums_{{{'.', {}}, {',', {}}}};
  std::string first_;
  bool is_constant_ = true;
};

std::vector<Tally> tally_above(const Session& session, const Path& file, CsvLayout layout, const ReadOptions& options,
                               std::span<const CsvRow> summary) {
  std::vector<Tally> tallies(layout.columns.size());
  layout.end = summary.front().begin;
  for (CsvBlocks blocks(file, layout, options, layout.begin, layout.end); blocks.next();) {
    throw_if_stopped(session.stop);
    for (std::size_t column = 0; column < tallies.size(); ++column) {
      const auto has_figure = [&](const CsvRow& row) { return column < row.reach && !row.cells[column].empty(); };
      if (std::ranges::none_of(summary, has_figure)) continue;
      for (const Cell& cell : blocks.column(column)) tallies[column].add(cell.unpadded());
    }
  }
  return tallies;
}

// A label, with perhaps a sum for proof.
Totals judge(const CsvRow& row, std::span<const Tally> tallies, const ReadOptions& options) {
  const auto label = std::ranges::find_if(row.cells, says_total);
  if (label == row.cells.end() || row.reach > tallies.size()) return {};
  std::vector<Sign> signs;
  for (std::size_t column = 0; column < row.reach; ++column) {
    if (std::ranges::contains(options.null_values, row.cells[column])) continue;
    signs.push_back(tallies[column].judge(row.cells[column], std::cmp_less(column, label - row.cells.begin())));
  }
  const auto sums = std::ranges::count(signs, Sign::sum);
  const auto texts = std::ranges::count(signs, Sign::other_text);
  if (sums > 0 && sums >= 2 * (texts + std::ranges::count(signs, Sign::other_number))) return {.rows = 1};
  return {.is_doubtful = sums > 0 || (texts == 0 && words_of(*label).size() <= 2)};
}

}  // namespace

Totals find_totals(const Session& session, const Path& file, const CsvLayout& layout, const ReadOptions& options,
                   std::span<const CsvRow> last_rows) {
  std::size_t count = 0;
  while (count < std::min(last_rows.size(), most_summary_rows) && is_summary(last_rows.last(count + 1).front()))
    ++count;
  auto summary = last_rows.last(count);
  const auto is_candidate = [](const CsvRow& row) {
    return is_labelled_total(row) && std::ranges::any_of(row.cells, is_value);
  };
  if (std::ranges::none_of(summary, is_candidate)) return {};

  // The first of these rows may be data with an unlucky name, so the summary is tried from each in turn.
  auto tallies = tally_above(session, file, layout, options, summary);
  bool is_doubtful = false;
  for (; !summary.empty(); summary = summary.subspan(1)) {
    const auto total = std::ranges::find_if(summary, is_labelled_total);
    const auto verdict = total == summary.end() ? Totals{} : judge(*total, tallies, options);
    if (verdict.rows > 0) return {.rows = summary.size()};
    is_doubtful = summary.size() == 1 && verdict.is_doubtful;
    const CsvRow& data = summary.front();
    for (std::size_t column = 0; column < std::min(data.reach, tallies.size()); ++column) {
      tallies[column].add(data.cells[column]);
    }
  }
  return {.is_doubtful = is_doubtful};
}

}  // namespace tablecast::connect
