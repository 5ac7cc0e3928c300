#include "value/value_text.h"

#include <algorithm>
#include <cmath>

#include "base/encoding.h"
#include "base/error.h"
#include "store/parquet/cell_text.h"
#include "value/calendar.h"

namespace tablecast {
namespace {

struct TextWriter {
  std::string& out;

  void operator()(Null /*value*/) const {}
  void operator()(bool value) const { out += value ? "true" : "false"; }
  void operator()(Integer value) const { append_integer(out, value.number); }
  void operator()(Decimal value) const { out += value.digits; }
  void operator()(Text value) const { out += value.text; }
  void operator()(Bytes value) const { out += to_hex(value.bytes); }
  void operator()(Date value) const { append_date(out, value); }
  void operator()(TimeOfDay value) const { append_clock(out, value.ticks); }
  void operator()(Duration value) const { append_duration(out, value.ticks); }
  void operator()(std::floating_point auto value) const { append_float(out, value); }
  void operator()(const Moment& value) const { append_moment(out, value); }

  void operator()(const Nested& value) const {
    out += value.fields ? '{' : '[';
    for (std::size_t i = 0; i < value.size; ++i) {
      if (i > 0) out += ',';
      if (value.fields) {
        store::append_json_string(out, (*value.fields)[i].name);
        out += ':';
      }
      append_json(out, value.items()[i]);
    }
    out += value.fields ? '}' : ']';
  }
};

bool needs_no_quotes(const Value& value) {
  if (const auto* single = value.as<float>()) return std::isfinite(*single);
  if (const auto* real = value.as<double>()) return std::isfinite(*real);
  return value.as<bool>() || value.as<Integer>() || value.as<Nested>();
}

}  // namespace

void append_text(std::string& out, const Value& value) { std::visit(TextWriter{out}, value); }

void append_json(std::string& out, const Value& value) {
  if (value.is_null()) {
    out += "null";
  } else if (needs_no_quotes(value)) {
    append_text(out, value);
  } else {
    std::string text;
    append_text(text, value);
    store::append_json_string(out, text);
  }
}

void append_tab_escaped(std::string& out, std::string_view text) {
  const auto is_special = [](char c) { return c == '\\' || c == '\t' || c == '\n' || c == '\r'; };
  for (auto rest = text.begin();; ++rest) {
    const auto special = std::find_if(rest, text.end(), is_special);
    out.append(rest, special);
    if (special == text.end()) return;
    rest = special;
    out += '\\';
    out += *special == '\t' ? 't' : *special == '\n' ? 'n' : *special == '\r' ? 'r' : '\\';
  }
}

std::string shown(const Value& value) {
  constexpr std::size_t most_bytes = 70;
  std::string text;
  try {
    value.as<Text>() || value.is_null() ? append_json(text, value) : append_text(text, value);
  } catch (const Error&) {
    return "The value";
  }
  if (text.size() <= most_bytes) return text;
  auto end = most_bytes;
  while (end > 0 && (text[end] & 0xC0) == 0x80) --end;
  return text.substr(0, end) + "...";
}

}  // namespace tablecast
