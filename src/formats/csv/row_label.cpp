#include "formats/csv/row_label.h"

#include <algorithm>
#include <array>
#include <vector>

#include <utf8proc.h>

#include "base/text.h"
#include "base/unicode.h"

namespace tablecast::formats {
namespace {

constexpr std::size_t most_label_words = 5;

constexpr std::string_view total_words =
    " total totals grandtotal subtotal totale totali totales totaux totais totaal eindtotaal totalt totalsumma summe"
    " summen gesamt gesamtsumme gesamtergebnis gesamtbetrag insgesamt endsumme ogółem łącznie celkem součet összesen"
    " végösszeg yhteensä toplam ukupno итого итог всего всього усього общо σύνολο tổng รวม المجموع الإجمالي कुल 合計"
    " 合计 总计 總計 総計 합계 총계 ";
// These are everyday words too, so they make a label only alone.
constexpr std::string_view weak_total_words =
    " all overall sum sums alt ialt ergebnis summa suma soma somma somme som razem spolu kokku kopā viso skupaj сумма"
    " разом jumlah 計 ";
// What reports put beside a word for a total.
constexpr std::string_view qualifiers =
    " grand sub general général generale geral genel общий cộng net gross of for in the to sales revenue income cost"
    " costs expenses spend amount value due paid balance units quantity qty items orders hours year month week period"
    " ytd eur usd gbp chf ht ttc netto brutto umsatz ";
constexpr auto statistic_words = std::to_array<std::pair<Statistic, std::string_view>>({
    {Statistic::mean,
     " average avg mean durchschnitt mittelwert moyenne promedio media média gemiddelde среднее 平均 "},
    {Statistic::median, " median "},
    {Statistic::count, " count anzahl "},
    {Statistic::least, " min minimum "},
    {Statistic::most, " max maximum "},
});
constexpr std::string_view row_words =
    " row rows record records line lines entry entries result results zeilen datensätze lignes enregistrements filas"
    " registros ";
constexpr auto note_openings = std::to_array<std::string_view>(
    {"source:", "sources:", "note:", "notes:", "quelle:", "hinweis:", "stand:", "fuente:", "fonte:", "source :", "©",
     "copyright ", "end of report", "end of file", "report generated", "data as of "});
constexpr std::string_view making_words = " exported generated printed created downloaded prepared extracted ";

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

bool is_in(std::string_view list, const std::string& word) { return list.contains(" " + word + " "); }

// "Sum 41" is a name, but "Total 2026" is not.
bool has_number_but_a_year(std::string_view text) {
  return std::ranges::any_of(split(text, " "), [](std::string_view part) {
    const auto number = parse_integer(part.substr(0, part.find(':')));
    return number && (*number < 1900 || *number > 2100);
  });
}

}  // namespace

TotalLabel total_label(std::string_view cell, std::span<const CsvColumn> columns) {
  // A unit in brackets is no part of the label.
  if (const auto bracket = cell.find_first_of("(["); bracket > 0) cell = cell.substr(0, bracket);
  const auto words = words_of(cell);
  if (words.empty() || words.size() > most_label_words) return TotalLabel::none;
  const bool has_number = has_number_but_a_year(cell);
  if (!has_number && is_in(weak_total_words, join(words, ""))) return TotalLabel::plain;
  const auto has_one_of = [&](std::string_view list) {
    return std::ranges::any_of(words, [&](const std::string& word) { return is_in(list, word); });
  };
  if (!has_one_of(total_words)) return has_one_of(weak_total_words) ? TotalLabel::hint : TotalLabel::none;
  const auto belongs = [&](const std::string& word) {
    const auto names_it = [&](const CsvColumn& column) { return std::ranges::contains(words_of(column.name), word); };
    return is_in(total_words, word) || is_in(weak_total_words, word) || is_in(qualifiers, word) ||
           std::ranges::any_of(columns, names_it);
  };
  return !has_number && std::ranges::all_of(words, belongs) ? TotalLabel::plain : TotalLabel::phrase;
}

std::optional<Statistic> named_statistic(std::string_view cell) {
  const auto words = words_of(cell);
  if (words.size() > most_label_words) return std::nullopt;
  for (const auto& word : words) {
    for (const auto& [statistic, list] : statistic_words) {
      if (is_in(list, word)) return statistic;
    }
  }
  return std::nullopt;
}

bool is_worded_as_note(std::string_view cell) {
  const auto text = to_lower(cell);
  if (std::ranges::any_of(note_openings, [&](std::string_view opening) { return text.starts_with(opening); }))
    return true;
  const auto words = words_of(cell);
  if (words.empty()) return false;
  if (is_in(row_words, words[0])) return cell.find_first_of("0123456789") <= 1;
  if (words.size() == 1 && words[0] == "confidential") return true;
  return is_in(making_words, words[0]) && (cell.contains(':') || (words.size() > 1 && is_in(" by on at ", words[1])));
}

bool has_words(std::string_view cell) { return !words_of(cell).empty(); }

}  // namespace tablecast::formats
