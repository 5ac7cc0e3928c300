// What the words of a cell say about its row: that it is a total, a statistic or a note.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "formats/csv/csv_layout.h"

namespace tablecast::formats {

// The later, the more it says for a total.
enum class TotalLabel {
  none,
  hint,    // "All Bran", "All regions"
  phrase,  // "Total Recall", "Total North"
  plain,   // "All", "Total sales", "Total (EUR)"
};

TotalLabel total_label(std::string_view cell, std::span<const CsvColumn> columns);

enum class Statistic { mean, median, count, least, most };

std::optional<Statistic> named_statistic(std::string_view cell);

// As "3 records exported" and "Source: our own tills" are, and no name is.
bool is_worded_as_note(std::string_view cell);

bool has_words(std::string_view cell);

}  // namespace tablecast::formats
