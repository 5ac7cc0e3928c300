#include "formats/excel/excel_sheet.h"

#include <algorithm>

#include "base/limits.h"
#include "base/text.h"
#include "formats/compression.h"
#include "formats/excel/workbook.h"

namespace tablecast::formats {
namespace {

constexpr std::int64_t last_row = 1 << 20;
constexpr std::int64_t last_column = 1 << 14;
constexpr int letter_count = 26;

// Columns count from 1. "AB7" gives 28.
std::int64_t column_of(std::string_view reference) {
  std::int64_t column = 0;
  for (const char letter : reference.substr(0, 4)) {
    if (letter >= 'A' && letter <= 'Z') column = column * letter_count + (letter - 'A' + 1);
  }
  return column;
}

std::string column_letters(std::int64_t column) {
  if (column == 0) return "";
  return column_letters((column - 1) / letter_count) + static_cast<char>('A' + (column - 1) % letter_count);
}

std::string text_field(std::string_view text) {
  return text.empty() ? "" : '"' + replace_all(text, "\"", "\"\"") + '"';
}

class SheetCopier {
 public:
  SheetCopier(const Workbook& workbook, const Path& target) : workbook_(workbook), csv_(target, Compression::none) {}

  void start(std::string_view element, const XmlAttributes& attributes) {
    inline_text_.start(element);
    if (element == "row") start_row(parse_integer(attributes.find("r").value_or("")).value_or(row_ + 1));
    if (element != "c") return;
    const auto reference = attributes.find("r");
    const auto column = reference ? column_of(*reference) : column_ + 1;
    if (column <= column_ || column > last_column) fail(Code::invalid, "It is damaged: row {} is out of order", row_);
    column_ = column;
    cell_ = {.type = std::string(attributes.find("t").value_or("n")),
             .style = workbook_.style(parse_integer(attributes.find("s").value_or("")).value_or(0))};
  }

  void end(std::string_view element, std::string_view content) {
    inline_text_.end(element, content);
    if (element == "v") cell_.value = content;
    if (element == "f") cell_.has_formula = true;
    if (element != "c") return;
    try {
      add_field(field());
    } catch (const Error& error) {
      throw error.at(formatted("Cell {}{}", column_letters(column_), row_));
    }
  }

  // Returns the number of columns.
  std::size_t finish() {
    flush();
    csv_.finish();
    return width_;
  }

 private:
  struct StoredCell {
    std::string type;
    NumberStyle style = NumberStyle::number;
    std::string value;
    bool has_formula = false;
  };

  void start_row(std::int64_t row) {
    if (row <= row_ || row > last_row) fail(Code::invalid, "It is damaged: row {} is out of order", row);
    pending_.append(row - std::max<std::int64_t>(row_, 1), '\n');
    row_ = row;
    column_ = 0;
    written_column_ = 1;
  }

  std::string field() {
    if (cell_.type == "inlineStr") return text_field(inline_text_.take());
    if (cell_.type == "str" || cell_.type == "e") return text_field(unescaped_text(cell_.value));
    const auto value = trim(cell_.value);
    if (value.empty() && cell_.has_formula) {
      fail(Code::invalid, "Its formula has no saved result. Open the workbook in a spreadsheet program, and save it");
    }
    if (value.empty()) return "";
    if (cell_.type == "s") return text_field(workbook_.shared_text(parse_integer(value).value_or(-1)));
    if (cell_.type == "b") return value == "0" || value == "false" ? "false" : "true";
    if (cell_.type == "d")
      return value.find_first_of(",\"\r\n") == std::string_view::npos ? std::string(value) : text_field(value);
    return number_as_text(value, cell_.style, workbook_.counts_from_1904());
  }

  void add_field(const std::string& field) {
    if (field.empty()) return;
    pending_.append(column_ - std::exchange(written_column_, column_), ',') += field;
    width_ = std::max<std::size_t>(width_, column_);
    if (pending_.size() > limits::mebibyte) flush();
  }

  // Shared text and far-off cells let a small sheet stand for a huge one.
  void flush() {
    check_expansion(workbook_.packed_bytes(), written_bytes_ += std::ssize(pending_));
    csv_.write(pending_);
    pending_.clear();
  }

  const Workbook& workbook_;
  PackingWriter csv_;
  std::string pending_;
  std::int64_t written_bytes_ = 0;
  std::int64_t row_ = 0;
  std::int64_t column_ = 0;
  std::int64_t written_column_ = 1;
  std::size_t width_ = 0;
  StoredCell cell_;
  RichText inline_text_;
};

}  // namespace

CsvFile sheet_as_csv(const connect::Session& session, const InputFile& workbook, const std::string& sheet) {
  Workbook book(workbook.path, session.stop);
  std::vector<std::string> others;
  for (std::size_t index = 1; sheet.empty() && index < book.sheet_names().size(); ++index) {
    if (book.has_values(index)) others.push_back(book.sheet_names()[index]);
  }
  if (!others.empty()) {
    session.warn(
        formatted("{}: Read only the first sheet, {}, and not {}. End the path with #{} or another sheet to choose",
                  workbook.name, book.sheet_names()[0], join(others, ", "), others[0]));
  }
  const InputFile csv{workbook.name, session.scratch.new_file(".csv")};
  SheetCopier copier(book, csv.path);
  book.read_sheet(sheet, {std::bind_front(&SheetCopier::start, &copier), std::bind_front(&SheetCopier::end, &copier)});
  return {csv, copier.finish()};
}

bool is_same_sheet(const connect::Session& session, const InputFile& workbook, const std::string& one,
                   const std::string& other) {
  const Workbook book(unpacked(session, workbook).path, session.stop);
  return book.find_sheet(one) && book.find_sheet(one) == book.find_sheet(other);
}

}  // namespace tablecast::formats
