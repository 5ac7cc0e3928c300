#include "connectors/cdc/mysql/binary_json.h"

#include <array>
#include <bit>
#include <charconv>
#include <cmath>

#include <mysql.h>

#include "base/encoding.h"
#include "base/text.h"
#include "connectors/cdc/mysql/log_bytes.h"
#include "value/number_text.h"

namespace tablecast::connect::mysql {
namespace {

enum Kind : std::uint8_t {
  small_object,
  large_object,
  small_array,
  large_array,
  literal,
  int16,
  uint16,
  int32,
  uint32,
  int64,
  uint64,
  real,
  string,
  opaque = 15,
};

std::string_view take_counted(ByteReader& in) {
  std::uint64_t size = 0;
  for (int shift = 0; shift < 35; shift += 7) {
    const auto byte = in.byte();
    size |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return in.take(size);
  }
  damaged("a JSON string is too long");
}

void append_quoted(std::string& out, std::string_view text) {
  constexpr std::string_view special = "\"\\\b\f\n\r\t";
  constexpr std::string_view letters = "\"\\bfnrt";
  out += '"';
  for (const char c : text) {
    if (static_cast<unsigned char>(c) >= ' ' && c != '"' && c != '\\') {
      out += c;
    } else if (special.contains(c)) {
      (out += '\\') += letters[special.find(c)];
    } else {
      (out += "\\u00") += to_hex({&c, 1});
    }
  }
  out += '"';
}

// The shortest digits, with an exponent only when the point lies more than fifteen places out.
void append_double(std::string& out, double number) {
  if (!std::isfinite(number)) damaged("a JSON number is not finite");
  std::array<char, 32> buffer{};
  const std::string_view text(
      buffer.data(), std::to_chars(buffer.begin(), buffer.end(), std::abs(number), std::chars_format::scientific).ptr);
  const auto mantissa = text.substr(0, text.find('e'));
  const auto exponent = *parse_integer(replace_all(text.substr(mantissa.size() + 1), "+", ""));
  const auto digits = replace_all(mantissa, ".", "");
  const auto point = exponent + 1;
  if (std::signbit(number)) out += '-';
  if (point < -14 || (point > 15 && std::ssize(digits) <= point)) {
    ((out += mantissa) += 'e') += std::to_string(exponent);
  } else if (point <= 0) {
    (out += "0.").append(-point, '0') += digits;
  } else if (point < std::ssize(digits)) {
    (out.append(digits, 0, point) += '.').append(digits, point);
  } else {
    (out += digits).append(point - std::ssize(digits), '0') += ".0";
  }
}

void append_time(std::string& out, unsigned type, std::int64_t packed) {
  const auto time = PackedTime::of(packed, type != MYSQL_TYPE_TIME);
  const auto date = formatted("{:04}-{:02}-{:02}", time.date.year, time.date.month, time.date.day);
  const auto clock = formatted("{}{:02}:{:02}:{:02}.{:06}", time.negative ? "-" : "", time.hour, time.minute,
                               time.second, time.micros);
  append_quoted(out, type == MYSQL_TYPE_DATE ? date : type == MYSQL_TYPE_TIME ? clock : date + ' ' + clock);
}

// A value of an SQL type that JSON lacks.
void append_opaque(std::string& out, unsigned type, std::string_view bytes) {
  constexpr std::size_t bytes_per_line = 57;
  ByteReader in(bytes);
  switch (type) {
    case MYSQL_TYPE_NEWDECIMAL: {
      const auto precision = in.byte();
      const auto scale = in.byte();
      return append_decimal(out, in, precision, scale);
    }
    case MYSQL_TYPE_DATE:
    case MYSQL_TYPE_TIME:
    case MYSQL_TYPE_DATETIME:
    case MYSQL_TYPE_TIMESTAMP: return append_time(out, type, static_cast<std::int64_t>(in.little_endian(8)));
    default:
      out += formatted("\"base64:type{}:", type);
      for (std::size_t at = 0; at < bytes.size(); at += bytes_per_line) {
        (out += at > 0 ? "\\n" : "") += to_base64(bytes.substr(at, bytes_per_line));
      }
      out += '"';
  }
}

class Printer {
 public:
  // Offsets that point twice at one value could otherwise make a few bytes print without end.
  Printer(std::string& out, std::size_t document_bytes) : out_(out), most_bytes_(out.size() + 16 * document_bytes) {}

  void value(unsigned kind, ByteReader in, int depth) {
    constexpr int deepest = 100;  // The server's own limit.
    if (depth > deepest || out_.size() > most_bytes_) damaged("a JSON document does not end");
    switch (kind) {
      case small_object:
      case large_object:
      case small_array:
      case large_array: return container(kind < small_array, kind % 2 == 0 ? 2 : 4, in.rest(), depth);
      case literal: return word(in.byte());
      case int16: return append_integer(out_, static_cast<std::int16_t>(in.little_endian(2)));
      case uint16: return append_integer(out_, in.little_endian(2));
      case int32: return append_integer(out_, static_cast<std::int32_t>(in.little_endian(4)));
      case uint32: return append_integer(out_, in.little_endian(4));
      case int64: return append_integer(out_, static_cast<std::int64_t>(in.little_endian(8)));
      case uint64: return append_integer(out_, in.little_endian(8));
      case real: return append_double(out_, std::bit_cast<double>(in.little_endian(8)));
      case string: return append_quoted(out_, take_counted(in));
      case opaque: {
        const auto type = in.byte();
        return append_opaque(out_, type, take_counted(in));
      }
      default: damaged("a JSON value has an unknown type");
    }
  }

 private:
  void word(unsigned number) {
    if (number > 2) damaged("a JSON literal is unknown");
    out_ += number == 0 ? "null" : number == 1 ? "true" : "false";
  }

  // A count and a size, an entry for each key, an entry for each value, and then what the entries point to.
  void container(bool is_object, std::size_t width, std::string_view bytes, int depth) {
    ByteReader values(bytes);
    const auto count = values.little_endian(width);
    bytes = ByteReader(bytes).take(values.little_endian(width));
    ByteReader keys(values.take(is_object ? count * (width + 2) : 0));
    const auto pointed_to = [bytes, width](ByteReader& entry) {
      ByteReader target(bytes);
      target.take(entry.little_endian(width));
      return target;
    };
    out_ += is_object ? '{' : '[';
    for (std::uint64_t i = 0; i < count; ++i) {
      if (i > 0) out_ += ", ";
      if (is_object) {
        auto key = pointed_to(keys);
        append_quoted(out_, key.take(keys.little_endian(2)));
        out_ += ": ";
      }
      const auto kind = values.byte();
      ByteReader entry(values.take(width));
      const bool is_in_entry = kind >= literal && kind <= (width == 2 ? uint16 : uint32);
      value(kind, is_in_entry ? entry : pointed_to(entry), depth + 1);
    }
    out_ += is_object ? '}' : ']';
  }

  std::string& out_;
  std::size_t most_bytes_;
};

}  // namespace

void append_binary_json(std::string& out, std::string_view document) {
  if (document.empty()) {
    out += "null";  // What a NOT NULL column holds when it was given nothing.
    return;
  }
  Printer(out, document.size()).value(static_cast<std::uint8_t>(document[0]), ByteReader(document.substr(1)), 0);
}

}  // namespace tablecast::connect::mysql
