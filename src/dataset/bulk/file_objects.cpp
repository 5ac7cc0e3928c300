#include "dataset/bulk/file_objects.h"

#include <algorithm>
#include <memory>

#include "base/calendar.h"
#include "base/exact_numbers.h"
#include "base/text.h"
#include "dataset/schema/object_value.h"
#include "formats/cell_array.h"
#include "formats/csv/csv_blocks.h"
#include "formats/csv/csv_footer.h"
#include "formats/json/json_records.h"
#include "formats/number_text.h"
#include "value/number_text.h"

namespace tablecast::dataset::bulk {
namespace {

using formats::JsonNode;
using formats::RowError;

class JsonObjects {
 public:
  JsonObjects(formats::InputFile file, GivenObject& object)
      : file_(std::move(file)), object_(object), records_(file_.path) {}

  bool next() {
    try {
      if (unread_.empty()) unread_ = records_.next();
      if (unread_.empty()) return false;
      read_record(unread_.front());
      unread_ = unread_.subspan(1);
      return true;
    } catch (const RowError& error) {
      throw error.at_line_of(file_);
    }
  }

 private:
  void read_record(const JsonNode& record) {
    try {
      object_.clear();
      const auto& fields = object_.fields();
      std::size_t likeliest = 0;  // Keys mostly come in the schema's order.
      for (const auto& member : record.children) {
        const bool is_next = likeliest < fields.size() && fields[likeliest].name == member.key;
        const auto field = is_next ? likeliest : object_.position_of(member.key);
        if (!field) continue;
        read_member(*field, member);
        likeliest = *field + 1;
      }
      object_.check();
    } catch (const Error& error) {
      throw RowError(record.offset, error.what(), error.code());
    }
  }

  // Numbers are read from their text, so that a decimal keeps every digit.
  void read_member(std::size_t field, const JsonNode& node) {
    using enum PropertyKind;
    const auto kind = object_.fields()[field].kind;
    if (node.kind == JsonNode::Kind::null) return object_.set(field, Null());
    if (node.kind == JsonNode::Kind::string && kind != integer && kind != number && kind != boolean && kind != json) {
      return object_.set(field, Text{node.text});
    }
    if (node.kind == JsonNode::Kind::literal) {
      if (kind == integer || kind == number || kind == decimal) return object_.set_number(field, node.text);
      if (kind == boolean && (node.text == "true" || node.text == "false"))
        return object_.set(field, node.text == "true");
    }
    auto& text = object_.arena().new_text();
    append_json_text(text, node);
    if (kind != json)
      object_.refuse(field, text, formatted("is not of the type {}", type_text(object_.fields()[field])));
    object_.set(field, Text{text});
  }

  formats::InputFile file_;
  GivenObject& object_;
  formats::JsonRecords records_;
  std::span<const JsonNode> unread_;
};

using formats::Cell;

// A MERGE deletes each object that it is not given, so no row that could be one is passed over on a guess.
formats::CsvLayout layout_below_title(const formats::InputFile& file, const std::string& id) {
  auto layout = formats::find_layout({file}, {});
  for (const auto& row : layout.title) {
    if (!std::ranges::contains(row.cells, id)) continue;
    if (&row == layout.title.data()) return formats::find_layout({file}, {.skip_rows = 0});
    throw RowError(row.begin,
                   "This row looks like the header, but so does a later one. Start the file with its header");
  }
  return layout;
}

formats::CsvLayout layout_of(const connect::Session& session, const formats::InputFile& file, const std::string& id) {
  try {
    auto layout = layout_below_title(file, id);
    const auto footer = formats::find_footer(session, file.path, layout, {});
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
  CsvObjects(const connect::Session& session, formats::InputFile file, GivenObject& object)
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
    if (cell.is_null() || (text.empty() && kind != string && kind != binary)) return object_.set(field, Null());
    switch (kind) {
      case integer:
      case number:
      case decimal: return read_number(field, text);
      case boolean: return read_boolean(field, text);
      case date:
      case datetime: return read_moment(field, text);
      case string:
      case binary:
      case json: return object_.set(field, Text{text});
    }
  }

  // A decimal comma is taken where it can be nothing else. So is a point, wherever commas part the fields.
  void read_number(std::size_t field, std::string_view text) {
    const auto number = scan_number(text);
    if (number && number->may_be_grouped() &&
        (number->mark == ',' || layout_.syntax.separator == ';' ||
         object_.fields()[field].kind == PropertyKind::integer)) {
      object_.refuse(field, text,
                     "may have a thousands separator. Write it without one, or give a fraction a fourth digit");
    }
    // With decimals after them, separators can only part thousands.
    for (const char mark : {'.', ','}) {
      auto plain = number ? std::nullopt : formats::without_groups(text, mark);
      if (plain && plain->contains(mark))
        return object_.set_number(field, object_.arena().new_text() = *std::move(plain));
    }
    object_.set_number(field, text);
  }

  void read_boolean(std::size_t field, std::string_view text) {
    const auto truth = text == "0" || text == "1" ? std::optional(text == "1") : formats::scan_boolean(text);
    if (!truth) object_.refuse(field, text, "is not true, false, 1 or 0");
    object_.set(field, *truth);
  }

  void read_moment(std::size_t field, std::string_view text) {
    const auto time = scan_time(text);
    if (!time || !time->has_date()) return object_.set(field, Text{text});
    const auto day = time->date(DayOrder::unknown);
    if (!day) object_.refuse(field, text, "starts with the day or the month, which can be misread. Write YYYY-MM-DD");
    auto ticks = Ticks::of(time->time ? time->time->count() : 0, nanos_per_second);
    ticks.seconds += day->time_since_epoch().count() * seconds_per_day;
    if (time->offset) ticks.seconds -= std::chrono::seconds(*time->offset).count();
    object_.set(field, Moment{ticks, time->offset.has_value()});
  }

  formats::InputFile file_;
  GivenObject& object_;
  formats::CsvLayout layout_;
  formats::CsvBlocks blocks_;
  std::vector<std::optional<std::size_t>> positions_;  // Beside the file's columns.
  std::int64_t row_ = -1;
};

}  // namespace

GivenObject::GivenObject(const ObjectSchema& schema, Operation operation)
    : schema_(schema), operation_(operation), fields_(schema.fields()) {
  fields_.resize(operation == Operation::remove ? 1 : 1 + schema.properties.size());
  values_.resize(fields_.size());
  is_given_.resize(fields_.size());
}

std::optional<std::size_t> GivenObject::position_of(std::string_view name) const {
  const auto found = std::ranges::find(fields_, name, &Property::name);
  if (found != fields_.end()) return found - fields_.begin();
  static const auto built_in = ObjectSchema().fields();
  if (operation_ == Operation::remove || std::ranges::contains(built_in, name, &Property::name)) return std::nullopt;
  std::vector<std::string> names;
  for (const auto& field : fields_) names.push_back(field.name);
  const auto shown = formats::excerpt(name);
  fail(Code::invalid, "{} has no field '{}'{}", schema_.name, shown, suggestion(shown, names));
}

void GivenObject::clear() {
  std::ranges::fill(values_, Null());
  std::ranges::fill(is_given_, 0);
  arena_.clear();
}

void GivenObject::set(std::size_t field, const Value& value) {
  if (has(field)) fail(Code::invalid, "'{}' is given twice", fields_[field].name);
  values_[field] = checked_value(fields_[field], value, arena_);
  is_given_[field] = 1;
}

void GivenObject::set_number(std::size_t field, std::string_view text) {
  const auto& property = fields_[field];
  const auto number = scan_number(text);
  if (!number) refuse(field, text, "is not a plain number, such as 1234.5");
  if (property.kind == PropertyKind::number) {
    const auto real = to_float<double>(*number);
    if (!real) refuse(field, text, "is out of range");
    // Only a whole number this long can be more than a double holds.
    if (number->mark == 0 && !number->has_exponent && number->whole.size() > 15) {
      at_place(formatted("'{}'", property.name), [&] { nearest_double(std::string(number->whole)); });
    }
    return set(field, *real);
  }
  const auto unscaled = to_scaled(*number, property.scale, most_decimal_digits);
  if (!unscaled) refuse(field, text, formatted("does not fit the type {} exactly", type_text(property)));
  if (property.scale == 0 && *unscaled >= INT64_MIN && *unscaled <= INT64_MAX) return set(field, Integer{*unscaled});
  auto& digits = arena_.new_text();
  append_scaled(digits, *unscaled, property.scale);
  set(field, Decimal{digits});
}

void GivenObject::refuse(std::size_t field, std::string_view text, std::string_view cause) const {
  fail(Code::invalid, "'{}' cannot be '{}': it {}", fields_[field].name, formats::excerpt(text), cause);
}

void GivenObject::check() const {
  const auto needed = operation_ == Operation::patch ? 1 : fields_.size();
  for (std::size_t field = 0; field < needed; ++field) {
    if (fields_[field].required && !has(field)) fail(Code::invalid, "'{}' is required", fields_[field].name);
  }
  check_object_size(values_);
}

NextObject json_objects(const formats::InputFile& file, GivenObject& object) {
  return [rows = std::make_shared<JsonObjects>(file, object)] { return rows->next(); };
}

NextObject csv_objects(const connect::Session& session, const formats::InputFile& file, GivenObject& object) {
  return [rows = std::make_shared<CsvObjects>(session, file, object)] { return rows->next(); };
}

}  // namespace tablecast::dataset::bulk
