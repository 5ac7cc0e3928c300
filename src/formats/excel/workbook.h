// An .xlsx file: a zip archive of XML parts.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"
#include "base/xml.h"

struct zip;

namespace tablecast::formats {

// How a workbook stores values: dates and times as numbers with a style, and text as runs with escapes.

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

// Holds the shared text and the styles, which cells refer to by number. Sheets are streamed.
class Workbook {
 public:
  Workbook(const Path& path, std::stop_token stop);

  // `sheet` is a name, a number from 1, or empty for the first. Gives its place among sheet_names().
  std::optional<std::size_t> find_sheet(const std::string& sheet) const;
  // Throws `invalid` if there is no such sheet.
  void read_sheet(const std::string& sheet, XmlEvents events);
  bool has_values(std::size_t sheet);

  const std::vector<std::string>& sheet_names() const { return sheet_names_; }
  std::string_view shared_text(std::int64_t index) const;
  NumberStyle style(std::int64_t index) const;
  bool counts_from_1904() const { return counts_from_1904_; }
  std::int64_t packed_bytes() const { return packed_bytes_; }

 private:
  struct Relation {
    std::string id;
    std::string kind;
    std::string part;
  };

  void read_part(const std::string& part, XmlEvents events, const bool& is_done = false);
  std::vector<Relation> relations_of(const Path& part);
  void read_shared_text(const std::string& part);
  void read_styles(const std::string& part);

  std::stop_token stop_;
  std::unique_ptr<zip, void (*)(zip*)> archive_;
  std::int64_t packed_bytes_;
  std::int64_t unpacked_bytes_ = 0;
  std::vector<std::string> sheet_names_;
  std::vector<std::string> sheet_parts_;
  std::string shared_text_;
  std::vector<std::uint32_t> shared_offsets_{0};
  std::vector<NumberStyle> styles_;
  bool counts_from_1904_ = false;
};

}  // namespace tablecast::formats
