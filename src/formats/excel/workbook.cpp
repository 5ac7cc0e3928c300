#include "formats/excel/workbook.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <utility>

#include <zip.h>

#include "base/clock.h"
#include "base/decimal.h"
#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "formats/compression.h"

namespace tablecast::formats {
namespace {

zip* open_archive(const Path& path) {
  if (ByteReader(path).read(0, old_office_magic.size()) == old_office_magic) {
    fail(Code::invalid, "It is an old .xls workbook, or has a password. Save it as .xlsx, without one");
  }
  zip* archive = zip_open(path.c_str(), ZIP_RDONLY, nullptr);
  if (archive == nullptr) fail(Code::invalid, "It is not an Excel workbook, or it is damaged");
  return archive;
}

std::string attribute(const XmlAttributes& attributes, std::string_view name) {
  return std::string(attributes.find(name).value_or(""));
}

void check_held_bytes(std::size_t bytes) {
  if (bytes <= limits::workbook_text_bytes) return;
  fail(Code::too_large, "Its shared text is over the limit of {} MiB", limits::workbook_text_bytes / limits::mebibyte);
}

using namespace std::chrono;

// The letters of a format's first section that stand for something: not those that are quoted, escaped or bracketed.
std::string placeholders_of(std::string_view code) {
  std::string letters;
  for (std::size_t at = 0; at < code.size() && code[at] != ';'; ++at) {
    if (code[at] == '"' || code[at] == '[') {
      at = std::min(code.find(code[at] == '"' ? '"' : ']', at + 1), code.size());
    } else if (code[at] == '\\' || code[at] == '_' || code[at] == '*') {
      ++at;
    } else {
      letters += code[at];
    }
  }
  return letters;
}

std::string serial_as_text(double serial, NumberStyle style, bool counts_from_1904) {
  constexpr double last_day = 2'958'466;
  constexpr days false_leap_day(60);  // Excel counts a 29 February 1900.
  const milliseconds since(serial >= 0 && serial < last_day ? std::llround(serial * (days(1) / 1ms)) : -1);
  if (since < 0ms || (!counts_from_1904 && floor<days>(since) == false_leap_day)) {
    fail(Code::invalid, "It is styled as a date, but day {} is none", serial);
  }
  sys_days epoch = since < false_leap_day ? 1899y / 12 / 31 : 1899y / 12 / 30;
  if (counts_from_1904) epoch = 1904y / 1 / 1;
  const auto text = format_timestamp(epoch + since);  // 2026-01-30T17:34:56.250000Z
  const auto date = text.substr(0, 10);
  auto time = text.substr(11, since % 1s == 0ms ? 8 : 12);
  if (since < days(1) && (style == NumberStyle::time || !counts_from_1904)) return time;
  return style == NumberStyle::date && since % days(1) == 0ms ? date : date + "T" + time;
}

}  // namespace

NumberStyle built_in_style(std::int64_t id) {
  const auto within = [id](int first, int last) { return id >= first && id <= last; };
  if (id == 22) return NumberStyle::date_and_time;
  if (within(18, 21) || within(32, 33) || id == 45 || id == 47) return NumberStyle::time;
  return within(14, 17) || within(27, 36) || within(50, 58) ? NumberStyle::date : NumberStyle::number;
}

NumberStyle style_of_format(std::string_view code) {
  const auto lower = to_lower(code);
  // These show a length of time, which stays a number of days.
  for (const auto* elapsed : {"[h]", "[hh]", "[m]", "[mm]", "[s]", "[ss]"}) {
    if (lower.contains(elapsed)) return NumberStyle::number;
  }
  const auto letters = placeholders_of(lower);
  const bool has_time = letters.contains('h') || letters.contains('s');
  const bool has_date = letters.contains('y') || letters.contains('d') || (letters.contains('m') && !has_time);
  if (has_date) return has_time ? NumberStyle::date_and_time : NumberStyle::date;
  return has_time ? NumberStyle::time : NumberStyle::number;
}

std::string number_as_text(std::string_view stored, NumberStyle style, bool counts_from_1904) {
  const auto number = scan_number(stored);
  const auto value = number ? to_float<double>(*number) : std::nullopt;
  if (!value) fail(Code::invalid, "It should hold a number, but does not");
  // A time past a day is a length of time.
  const bool is_moment = style != NumberStyle::number && (style != NumberStyle::time || (*value >= 0 && *value < 1));
  if (is_moment) return serial_as_text(*value, style, counts_from_1904);
  if (number->mark == 0 && !number->has_exponent) return std::string(stored);
  constexpr double exact_integers = 0x1p53;
  const bool is_whole = std::abs(*value) < exact_integers && *value == std::trunc(*value);
  return is_whole ? std::to_string(static_cast<std::int64_t>(*value)) : formatted("{}", *value);
}

std::string unescaped_text(std::string_view stored) {
  constexpr std::size_t escape_size = 7;
  std::string text;
  for (auto at = stored.find("_x00"); at != std::string_view::npos; at = stored.find("_x00")) {
    const auto escape = stored.substr(at, escape_size);
    unsigned code = 0;
    const bool is_escape = escape.size() == escape_size && escape.back() == '_' &&
                           std::from_chars(&escape[4], &escape.back(), code, 16).ptr == &escape.back() && code < 0x80;
    text.append(stored.substr(0, at)) += is_escape ? static_cast<char>(code) : '_';
    stored.remove_prefix(at + (is_escape ? escape_size : 1));
  }
  return text += stored;
}

void RichText::end(std::string_view element, std::string_view content) {
  if (element == "rPh") in_reading_aid_ = false;
  if (element == "t" && !in_reading_aid_) text_ += unescaped_text(content);
  if (text_.size() > limits::xml_text_bytes) {
    fail(Code::too_large, "A cell is over the limit of {} MiB", limits::xml_text_bytes / limits::mebibyte);
  }
}

std::string RichText::take() { return std::exchange(text_, {}); }

Workbook::Workbook(const Path& path, std::stop_token stop)
    : stop_(std::move(stop)), archive_(open_archive(path), zip_discard), packed_bytes_(ByteReader(path).size()) {
  const auto roots = relations_of("");
  const auto root = std::ranges::find(roots, "officeDocument", &Relation::kind);
  if (root == roots.end()) fail(Code::invalid, "It is not an Excel workbook");
  const auto relations = relations_of(root->part);
  read_part(root->part, {.start = [&](std::string_view name, const XmlAttributes& attributes) {
              if (const auto from_1904 = attributes.find("date1904"))
                counts_from_1904_ = from_1904 == "1" || from_1904 == "true";
              if (name != "sheet") return;
              const auto relation = std::ranges::find(relations, attribute(attributes, "id"), &Relation::id);
              if (relation == relations.end() || relation->kind != "worksheet") return;
              sheet_names_.push_back(attribute(attributes, "name"));
              sheet_parts_.push_back(relation->part);
            }});
  for (const auto& relation : relations) {
    if (relation.kind == "sharedStrings") read_shared_text(relation.part);
    if (relation.kind == "styles") read_styles(relation.part);
  }
}

void Workbook::read_part(const std::string& part, XmlEvents events, const bool& is_done) {
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(zip_fopen(archive_.get(), part.c_str(), ZIP_FL_NOCASE),
                                                               zip_fclose);
  if (!file) fail(Code::invalid, "It is not an Excel workbook: {}: {}", part, zip_strerror(archive_.get()));
  XmlParser parser(std::move(events));
  std::string buffer(limits::mebibyte / 16, '\0');
  for (zip_int64_t count = 1; count > 0 && !is_done;) {
    connect::throw_if_stopped(stop_);
    count = zip_fread(file.get(), buffer.data(), buffer.size());
    if (count < 0) fail(Code::invalid, "It is damaged: {}: {}", part, zip_file_strerror(file.get()));
    // Counted as it comes, since the sizes that an archive declares may be false.
    check_expansion(packed_bytes_, unpacked_bytes_ += count);
    parser.feed(std::string_view(buffer).substr(0, count));
  }
}

std::vector<Workbook::Relation> Workbook::relations_of(const Path& part) {
  std::vector<Relation> relations;
  const Path folder = part.parent_path();
  read_part(folder / "_rels" / (part.filename().string() + ".rels"),
            {.start = [&](std::string_view name, const XmlAttributes& attributes) {
              if (name != "Relationship") return;
              relations.push_back({attribute(attributes, "Id"), Path(attribute(attributes, "Type")).filename(),
                                   (folder / attribute(attributes, "Target")).lexically_normal().relative_path()});
            }});
  return relations;
}

void Workbook::read_shared_text(const std::string& part) {
  RichText text;
  read_part(part, {.start = [&](std::string_view name, const XmlAttributes&) { text.start(name); },
                   .end =
                       [&](std::string_view name, std::string_view content) {
                         text.end(name, content);
                         if (name != "si") return;
                         shared_text_ += text.take();
                         check_held_bytes(shared_text_.size() + shared_offsets_.size() * sizeof(std::uint32_t));
                         shared_offsets_.push_back(static_cast<std::uint32_t>(shared_text_.size()));
                       }});
}

void Workbook::read_styles(const std::string& part) {
  std::map<std::int64_t, NumberStyle> custom;
  bool in_cell_styles = false;
  read_part(part, {.start =
                       [&](std::string_view name, const XmlAttributes& attributes) {
                         in_cell_styles = in_cell_styles || name == "cellXfs";
                         const auto id = parse_integer(attribute(attributes, "numFmtId")).value_or(0);
                         if (name == "numFmt") custom[id] = style_of_format(attribute(attributes, "formatCode"));
                         if (name != "xf" || !in_cell_styles) return;
                         styles_.push_back(custom.contains(id) ? custom[id] : built_in_style(id));
                       },
                   .end = [&](std::string_view name,
                              std::string_view) { in_cell_styles = in_cell_styles && name != "cellXfs"; }});
}

std::optional<std::size_t> Workbook::find_sheet(const std::string& sheet) const {
  const auto named = std::ranges::find(sheet_names_, to_lower(sheet), to_lower);
  if (named != sheet_names_.end()) return named - sheet_names_.begin();
  const auto number = sheet.empty() ? 1 : parse_integer(sheet).value_or(0);
  if (number < 1 || number > std::ssize(sheet_names_)) return std::nullopt;
  return number - 1;
}

void Workbook::read_sheet(const std::string& sheet, XmlEvents events) {
  const auto index = find_sheet(sheet);
  if (!index) {
    fail(Code::invalid, "There is no sheet '{}'. The sheets, counted from 1, are: {}", sheet, join(sheet_names_, ", "));
  }
  read_part(sheet_parts_[*index], std::move(events));
}

bool Workbook::has_values(std::size_t sheet) {
  bool found = false;
  const auto note = [&](std::string_view name, const XmlAttributes&) { found = found || name == "v" || name == "is"; };
  read_part(sheet_parts_[sheet], {.start = note}, found);
  return found;
}

std::string_view Workbook::shared_text(std::int64_t index) const {
  if (index < 0 || index >= std::ssize(shared_offsets_) - 1)
    fail(Code::invalid, "The workbook has lost this cell's text");
  return std::string_view(shared_text_)
      .substr(shared_offsets_[index], shared_offsets_[index + 1] - shared_offsets_[index]);
}

NumberStyle Workbook::style(std::int64_t index) const {
  return index >= 0 && index < std::ssize(styles_) ? styles_[index] : NumberStyle::number;
}

}  // namespace tablecast::formats
