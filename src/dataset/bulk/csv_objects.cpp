#include <algorithm>
#include <memory>

#include "dataset/bulk/file_objects.h"
#include "formats/csv/csv_blocks.h"
#include "formats/csv/csv_footer.h"
#include "formats/number_text.h"
#include "formats/time_text.h"

namespace tablecast::dataset::bulk {
namespace {

namespace sql = connect::sql;
using connect::Cell;
using connect::RowError;

// A MERGE deletes each object that it is not given, so no row that could be one is passed over on a guess.
connect::CsvLayout layout_below_title(const connect::InputFile& file, const std::string& id) {
  auto layout = connect::find_layout({file}, {});
  for (const auto& row : layout.title) {
    if (!std::ranges::contains(row.cells, id)) continue;
    if (&row == layout.title.data()) return connect::find_layout({file}, {.skip_rows = 0});
    throw RowError(row.begin,
                   "This row looks like the header, but so does a later one. Start the file with its header");
  }
  return layout;
}

connect::CsvLayout layout_of(const connect::Session& session, const connect::InputFile& file, const std::string& id) {
  try {
    auto layout = layout_below_title(file, id);
    const auto footer = connect::find_footer(session, file.path, layout, {});
    if (footer.skipped.empty()) return layout;
    throw RowError(footer.skipped[0].begin,
                   formatted("'{}' looks like a total or a note. Remove it, or if it is an object, move it further up",
                             footer.skipped[0].excerpt()));
  } catch (const RowError& error) {
    throw error.at_line_of(file);
  } catch (const Error& error) {
    throw error.at(file.name);
  }
}

class CsvObjects {
 public:
  CsvObjects(const connect::Session& session, connect::InputFile file, GivenObject& object)
      : file_(std::move(file)),
        object_(object),
        layout_(layout_of(session, file_, object.fields().front().name)),
        blocks_(file_.path, layout_, {}, layout_.begin, layout_.end) {
    at_place(file_.name + ", in the header", [&] {
      for (const auto& column : layout_.columns) {
        positions_.push_back(column.is_unnamed ? std::nullopt : object.position_of(column.name));
      }
    });
  }

  bool next() {
    try {
      do {
        for (++row_; row_ >= blocks_.rows(); row_ = 0) {
          if (!blocks_.next()) return false;
        }
      } while (positions_.size() == 1 && is_blank(blocks_.column(0)[row_]));
      read_row();
      return true;
    } catch (const RowError& error) {
      throw error.at_line_of(file_);
    }
  }

 private:
  static bool is_blank(const Cell& cell) { return cell.unpadded().empty(); }

  void read_row() {
    try {
      object_.clear();
      for (std::size_t column = 0; column < positions_.size(); ++column) {
        const auto& cell = blocks_.column(column)[row_];
        if (positions_[column]) {
          read_cell(*positions_[column], cell);
        } else if (layout_.columns[column].is_unnamed && !is_blank(cell)) {
          fail(Code::invalid, "Column {} has a value, but no name in the header", column + 1);
        }
      }
      object_.check();
    } catch (const Error& error) {
      throw RowError(blocks_.offset_of(row_), error.what(), error.code());
    }
  }

  void read_cell(std::size_t field, const Cell& cell) {
    using enum PropertyKind;
    const auto kind = object_.fields()[field].kind;
    const auto text = kind == string ? cell.text() : cell.unpadded();
    if (cell.is_null() || (text.empty() && kind != string && kind != binary)) return object_.set(field, sql::Null());
    switch (kind) {
      case integer:
      case number:
      case decimal: return read_number(field, text);
      case boolean: return read_boolean(field, text);
      case date:
      case datetime: return read_moment(field, text);
      case string:
      case binary:
      case json: return object_.set(field, sql::Text{text});
    }
  }

  // A decimal comma is taken where it can be nothing else. So is a point, wherever commas part the fields.
  void read_number(std::size_t field, std::string_view text) {
    const auto number = connect::scan_number(text);
    if (number && number->may_be_grouped() &&
        (number->mark == ',' || layout_.syntax.separator == ';' ||
         object_.fields()[field].kind == PropertyKind::integer)) {
      object_.refuse(field, text,
                     "may have a thousands separator. Write it without one, or give a fraction a fourth digit");
    }
    // With decimals after them, separators can only part thousands.
    for (const char mark : {'.', ','}) {
      auto plain = number ? std::nullopt : connect::without_groups(text, mark);
      if (plain && plain->contains(mark))
        return object_.set_number(field, object_.arena().new_text() = *std::move(plain));
    }
    object_.set_number(field, text);
  }

  void read_boolean(std::size_t field, std::string_view text) {
    const auto truth = text == "0" || text == "1" ? std::optional(text == "1") : connect::scan_boolean(text);
    if (!truth) object_.refuse(field, text, "is not true, false, 1 or 0");
    object_.set(field, *truth);
  }

  void read_moment(std::size_t field, std::string_view text) {
    const auto time = connect::scan_time(text);
    if (!time || !time->has_date()) return object_.set(field, sql::Text{text});
    const auto day = time->date(connect::DayOrder::unknown);
    if (!day) object_.refuse(field, text, "starts with the day or the month, which can be misread. Write YYYY-MM-DD");
    auto ticks = sql::Ticks::of(time->time ? time->time->count() : 0, sql::nanos_per_second);
    ticks.seconds += day->time_since_epoch().count() * sql::seconds_per_day;
    if (time->offset) ticks.seconds -= std::chrono::seconds(*time->offset).count();
    object_.set(field, sql::Moment{ticks, time->offset.has_value()});
  }

  connect::InputFile file_;
  GivenObject& object_;
  connect::CsvLayout layout_;
  connect::CsvBlocks blocks_;
  std::vector<std::optional<std::size_t>> positions_;  // Beside the file's columns.
  std::int64_t row_ = -1;
};

}  // namespace

NextObject csv_objects(const connect::Session& session, const connect::InputFile& file, GivenObject& object) {
  return [rows = std::make_shared<CsvObjects>(session, file, object)] { return rows->next(); };
}

}  // namespace tablecast::dataset::bulk
