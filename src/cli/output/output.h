// Prints results in the format that -o names. JSON and YAML hold every field; table and CSV hold chosen columns.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"

namespace tablecast::cli {

enum class Format { table, json, yaml, csv };
Format parse_format(std::string_view name);

using Columns = std::vector<std::string>;

void print_list(Format format, const Json& objects, const Columns& columns);
void print_object(Format format, const Json& object);
// The outcome of a change: `sentence` for a person, or else `object`.
void print_outcome(Format format, const Json& object, std::string_view sentence);

// The `warnings` of a reply, if it has any, on standard error.
void print_warnings(const Json& reply);

// `text` as a YAML scalar that reads back as the same text.
std::string yaml_text(std::string_view text);

// Prints any number of rows in bounded memory. A table takes its column widths from the first rows.
// Without `finish`, as after a failure, JSON stays unclosed, so that a part cannot be taken for the whole.
class RowPrinter {
 public:
  RowPrinter(Format format, Columns columns);

  void add(const Json& values);  // A list, with one value per column.
  void flush();                  // Prints what has been added.
  void finish();

 private:
  struct Cell {
    std::string text;
    bool is_number = false;
  };

  void lay_out_table();

  Format format_;
  Columns columns_;
  std::vector<std::string> json_keys_;
  bool has_rows_ = false;
  std::string text_;                      // Not printed yet.
  std::vector<std::vector<Cell>> cells_;  // Not laid out yet. The first row ever is the heading.
  std::size_t cell_bytes_ = 0;
  std::vector<std::size_t> widths_;
};

}  // namespace tablecast::cli
