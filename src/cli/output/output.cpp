#include "cli/output/output.h"

#include <algorithm>
#include <array>
#include <cctype>

#include <nlohmann/json.hpp>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "cli/exit.h"
#include "cli/output/terminal.h"

namespace tablecast::cli {
namespace {

constexpr std::size_t buffered_bytes = 1 << 20;
// One huge value should not push the next column out of sight in every other row.
constexpr std::size_t widest_column = 80;

// Printable text is still valid in the quotes of JSON and YAML. CSV has no escapes, so it changes only for a person.
void print_formatted(Format format, std::string_view text) {
  if (format == Format::csv && ::isatty(STDOUT_FILENO) == 0) return print(text);
  print(printable_lines(text));
}

std::string plain_text(const Json& value) { return value.is_string() ? value.get<std::string>() : to_text(value); }

bool is_plain_number(std::string_view text) {
  if (text.starts_with('-')) text.remove_prefix(1);
  return !text.empty() && text.find_first_not_of("0123456789.") == std::string_view::npos;
}

std::string csv_field(const Json& value) {
  if (value.is_null()) return "";
  auto text = plain_text(value);
  const bool looks_like_formula = text.find_first_of("=+-@\t\r") == 0 && value.is_string() && !is_plain_number(text);
  if (looks_like_formula) text.insert(0, "'");
  if (!text.empty() && text.find_first_of(",;\"\t\r\n") == std::string::npos) return text;
  return '"' + replace_all(text, "\"", "\"\"") + '"';
}

std::string csv_line(const Json& values) {
  std::vector<std::string> fields;
  for (const Json& value : values) fields.push_back(csv_field(value));
  return join(fields, ",") + "\n";
}

std::string yaml_scalar(const Json& value) {
  if (value.is_string()) return yaml_text(value.get<std::string>());
  auto text = to_text(value);
  // YAML 1.1 reads 1e+20 as text.
  if (value.is_number_float() && !text.contains('.') && text.contains('e')) text.insert(text.find('e'), ".0");
  return text;
}

bool is_block(const Json& value) { return value.is_structured() && !value.empty(); }

std::string yaml_block(const Json& value, const std::string& indent);

std::string yaml_entry(const std::string& key, const Json& value, const std::string& indent) {
  return yaml_text(key) + (is_block(value) ? ":\n" + indent + "  " : ": ") + yaml_block(value, indent + "  ");
}

// The caller has already indented the first line.
std::string yaml_block(const Json& value, const std::string& indent) {
  if (!is_block(value)) return yaml_scalar(value) + "\n";
  std::vector<std::string> items;
  for (const auto& [key, item] : value.items()) {
    items.push_back(value.is_array() ? "- " + yaml_block(item, indent + "  ") : yaml_entry(key, item, indent));
  }
  return join(items, indent);
}

void print_document(Format format, const Json& value) {
  print_formatted(format, format == Format::yaml ? yaml_block(value, "")
                                                 : value.dump(2, ' ', false, Json::error_handler_t::replace) + "\n");
}

// For a person, a list of names reads better without its brackets and quotes.
std::string summary_text(const Json& value) {
  if (value.is_null()) return "";
  const auto is_text = [](const Json& item) { return item.is_string(); };
  if (!value.is_array() || !std::ranges::all_of(value, is_text)) return plain_text(value);
  return join(value.get<std::vector<std::string>>(), ", ");
}

void print_fields(const Json& object, const std::string& indent) {
  std::size_t width = 0;
  for (const auto& [key, value] : object.items()) width = std::max(width, display_width(printable(key)));
  for (const auto& [key, value] : object.items()) {
    const auto name = printable(key);
    const bool has_fields = value.is_object();
    const bool has_items = value.is_array() && !value.empty() && value.front().is_object();
    const auto text = has_fields || has_items ? "" : printable(summary_text(value));
    print(indent + name + ":" + (text.empty() ? "" : std::string(width + 1 - display_width(name), ' ') + text) + "\n");
    if (has_fields) print_fields(value, indent + "  ");
    if (!has_items) continue;
    for (const Json& item : value) print_fields(item, indent + "  ");
  }
}

}  // namespace

Format parse_format(std::string_view name) {
  const std::vector<std::string> names{"table", "json", "yaml", "csv"};
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) fail_usage("-o takes table, json, yaml or csv, not '{}'{}", name, suggestion(name, names));
  return static_cast<Format>(found - names.begin());
}

void print_warnings(const Json& reply) {
  for (const auto& warning : JsonObject(reply).texts("warnings")) print_note("Warning: " + warning);
}

std::string yaml_text(std::string_view text) {
  constexpr std::array keywords{"true", "false", "yes", "no", "y", "n", "on", "off", "null"};
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '/' || c == '-'; };
  const bool is_word = !text.empty() && std::isalpha(static_cast<unsigned char>(text.front())) != 0 &&
                       std::ranges::all_of(text, is_plain) && !std::ranges::contains(keywords, to_lower(text));
  return is_word ? std::string(text) : to_text(Json(text));
}

void print_list(Format format, const Json& objects, const Columns& columns) {
  if (format == Format::json || format == Format::yaml) return print_document(format, objects);
  RowPrinter printer(format, columns);
  for (const Json& object : objects) {
    Json values = Json::array();
    for (const auto& column : columns) {
      const Json value = object.value(column, Json());
      values.push_back(format == Format::table && !value.is_number() ? Json(summary_text(value)) : value);
    }
    printer.add(values);
  }
  printer.finish();
}

void print_object(Format format, const Json& object) {
  if (format == Format::table) return print_fields(object, "");
  if (format != Format::csv) return print_document(format, object);
  Columns columns;
  for (const auto& [key, value] : object.items()) columns.push_back(key);
  print_list(format, Json::array({object}), columns);
}

void print_outcome(Format format, const Json& object, std::string_view sentence) {
  if (format == Format::table) return print_line(sentence);
  print_object(format, object);
}

RowPrinter::RowPrinter(Format format, Columns columns) : format_(format), columns_(std::move(columns)) {
  for (const auto& column : columns_) json_keys_.push_back(to_text(column) + ": ");
  if (format_ == Format::csv) text_ = csv_line(columns_);
  if (format_ != Format::table) return;
  auto& heading = cells_.emplace_back();
  for (const auto& column : columns_) heading.push_back({printable(column)});
}

void RowPrinter::add(const Json& values) {
  if (values.size() != columns_.size()) fail(Code::internal, "A row does not match its schema");
  std::vector<std::string> fields;
  switch (format_) {
    case Format::table:
      cells_.emplace_back();
      for (const Json& value : values) {
        Cell cell{printable(plain_text(value))};
        cell.is_number = value.is_number() || (cell.text.contains('.') && is_plain_number(cell.text));
        cell_bytes_ += sizeof(Cell) + cell.text.size();
        cells_.back().push_back(std::move(cell));
      }
      break;
    case Format::csv: text_ += csv_line(values); break;
    case Format::json:
      for (std::size_t i = 0; i < columns_.size(); ++i) {
        fields.push_back(json_keys_[i] + to_text(values[i]));
      }
      text_ += (has_rows_ ? ",\n  {" : "[\n  {") + join(fields, ", ") + "}";
      break;
    case Format::yaml:
      for (std::size_t i = 0; i < columns_.size(); ++i) fields.push_back(yaml_entry(columns_[i], values[i], "  "));
      text_ += fields.empty() ? "- {}\n" : "- " + join(fields, "  ");
      break;
  }
  has_rows_ = true;
  if (text_.size() + cell_bytes_ >= buffered_bytes) flush();
}

void RowPrinter::finish() {
  if (format_ == Format::json && has_rows_) text_ += "\n]\n";
  if ((format_ == Format::json || format_ == Format::yaml) && !has_rows_) text_ = "[]\n";
  flush();
}

void RowPrinter::flush() {
  if (!cells_.empty()) lay_out_table();
  print_formatted(format_, text_);
  text_.clear();
}

void RowPrinter::lay_out_table() {
  for (std::size_t i = widths_.size(); i < columns_.size(); ++i) {
    std::size_t width = 0;
    for (const auto& row : cells_) width = std::max(width, display_width(row[i].text));
    widths_.push_back(std::min(width, widest_column));
    cells_.front()[i].is_number = std::ranges::any_of(cells_, [&](const auto& row) { return row[i].is_number; });
  }
  for (const auto& row : cells_) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths_[i] - std::min(widths_[i], display_width(row[i].text)), ' ');
      line += (row[i].is_number ? padding + row[i].text : row[i].text + padding) + "  ";
    }
    text_ += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  cells_.clear();
  cell_bytes_ = 0;
}

}  // namespace tablecast::cli
