// How a workbook stores values: dates and times as numbers with a style, and text as runs with escapes.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tablecast::connect {

enum class NumberStyle : std::uint8_t { number, date, time, date_and_time };

NumberStyle built_in_style(std::int64_t id);
// `code` is such as "yyyy-mm-dd" or "#,##0.00".
NumberStyle style_of_format(std::string_view code);

// A stored number in its shortest exact form, or as ISO 8601 to the millisecond, which is all that Excel keeps.
std::string number_as_text(std::string_view stored, NumberStyle style, bool counts_from_1904);

// Undoes escapes such as _x000D_.
std::string unescaped_text(std::string_view stored);

// Gathers the runs of one text from XML events, without the reading aids that Japanese text carries.
class RichText {
 public:
  void start(std::string_view element) { in_reading_aid_ = in_reading_aid_ || element == "rPh"; }
  void end(std::string_view element, std::string_view content);
  std::string take();

 private:
  std::string text_;
  bool in_reading_aid_ = false;
};

}  // namespace tablecast::connect
