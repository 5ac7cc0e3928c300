#include "formats/text_encoding.h"

#include <algorithm>

#include <arrow/util/utf8.h>
#include <fcntl.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "base/unicode.h"

namespace tablecast::formats {
namespace {

constexpr const char* utf8 = "UTF-8";
constexpr std::string_view utf8_mark = "\xEF\xBB\xBF";
constexpr std::size_t block_bytes = limits::mebibyte / 4;

std::string bare_name(std::string_view name) { return replace_all(replace_all(to_lower(name), "-", ""), "_", ""); }

// Takes Polars' and Python's spellings too.
std::string iconv_name(const std::string& name) {
  const auto bare = bare_name(name);
  if (bare == "utf8" || bare == "utf8sig" || bare == "utf8lossy") return utf8;
  // As browsers do: the standard has a yen sign where programs write and mean a backslash.
  if (bare == "shiftjis" || bare == "sjis") return "CP932";
  if (bare.starts_with("utf16") || bare.starts_with("utf32")) return "utf-" + bare.substr(3);
  return bare.starts_with("latin") ? bare : replace_all(name, "_", "-");
}

void refuse_binary(std::string_view head) {
  if (head.starts_with("PK\x03\x04")) fail(Code::invalid, "It is an Excel workbook or a zip archive, not text");
  if (head.starts_with(old_office_magic)) fail(Code::invalid, "It is an old Excel workbook, not text");
  if (head.starts_with("PAR1\x15")) fail(Code::invalid, "It is a Parquet file, not text");
}

// Calls `take` on the file's blocks. It removes from each what it can use, and the rest starts the next. Returns false
// if it could use nothing of one.
template <typename Take>
bool take_blocks(const connect::Session& session, const ByteReader& file, const Take& take) {
  std::string buffer(std::min<std::size_t>(block_bytes, file.size()), '\0');
  for (std::int64_t offset = 0; offset < file.size();) {
    connect::throw_if_stopped(session.stop);
    std::string_view block(buffer.data(), file.read(offset, buffer));
    take(block);
    if (block.data() == buffer.data()) return false;
    offset += block.data() - buffer.data();
  }
  return true;
}

bool is_valid_utf8(const connect::Session& session, const ByteReader& file) {
  arrow::util::InitializeUTF8();
  return take_blocks(session, file, [](std::string_view& block) {
    auto size = block.size();
    if (size == block_bytes) {  // Its last character may be cut short.
      for (--size; size > 0 && continues_character(block[size]);) --size;
    }
    if (arrow::util::ValidateUTF8(block.substr(0, size))) block.remove_prefix(size);
  });
}

// With `is_lossy`, each byte that does not fit becomes U+FFFD.
InputFile recoded(const connect::Session& session, const InputFile& file, const std::string& encoding, bool is_lossy,
                  std::string_view cure) {
  constexpr std::size_t longest_character = 4;
  Decoder decoder(encoding);
  InputFile copy{file.name, session.scratch.new_file(".txt")};
  const auto output = open_file(copy.path, O_WRONLY | O_CREAT | O_EXCL);
  const bool fits = take_blocks(session, ByteReader(file.path), [&](std::string_view& block) {
    const std::size_t maybe_cut_short = block.size() == block_bytes ? longest_character : 0;
    auto text = decoder.take(block);
    while (is_lossy && block.size() > maybe_cut_short) {
      block.remove_prefix(1);
      text.append("\uFFFD").append(decoder.take(block));
    }
    write_all(output, text, copy.path);
  });
  if (!fits) {
    const ByteReader so_far(copy.path);
    fail(Code::invalid, "Line {} is not valid {}. {}", so_far.line_at(so_far.size()), encoding, cure);
  }
  write_all(output, decoder.finish(), copy.path);
  return copy;
}

}  // namespace

void check_encoding(const std::string& name) { const Decoder decoder(iconv_name(name)); }

bool is_lossy_encoding(std::string_view name) { return bare_name(name) == "utf8lossy"; }

InputFile as_utf8(const connect::Session& session, const InputFile& file, const std::optional<std::string>& encoding) {
  constexpr std::size_t head_bytes = 1024;
  const ByteReader bytes(file.path);
  const auto head = bytes.read(0, head_bytes);
  refuse_binary(head);

  const auto marked = marked_encoding(head);
  const auto name = marked.value_or(iconv_name(encoding.value_or(utf8)));
  if ((name == "utf-16" || name == "utf-32") && !head.empty()) {
    fail(Code::invalid, "It has no byte-order mark, so set 'encoding' to {0}le or {0}be", name);
  }
  // UTF-16 may well be valid UTF-8, with a zero beside each letter.
  if (!marked && name == utf8 && head.find('\0') <= std::min(head.find('\n'), head_bytes) + 1) {
    fail(Code::invalid, "Line 1 holds a zero byte, so it is not UTF-8 text. Set 'encoding', such as to utf-16le");
  }
  if (name == utf8 && is_valid_utf8(session, bytes)) return file;

  const bool is_lossy = name == utf8 && is_lossy_encoding(encoding.value_or(""));
  if (is_lossy) session.warn(formatted("{}: Replaced bytes that are not UTF-8 with U+FFFD", file.name));
  if (marked)
    return recoded(session, file, name, is_lossy, "Repair the file: its byte-order mark overrules 'encoding'");
  return recoded(session, file, name, is_lossy,
                 encoding ? "Repair the file, or set another 'encoding'"
                          : "Save the file as UTF-8, or set 'encoding': cp1252 reads Windows-1252, which Excel writes "
                            "in Western Europe and the Americas");
}

std::int64_t text_start(const ByteReader& file) {
  std::int64_t offset = 0;
  while (file.read(offset, utf8_mark.size()) == utf8_mark) offset += std::ssize(utf8_mark);
  return offset;
}

bool is_blank_text(const InputFile& file) {
  constexpr std::int64_t window = 4096;
  const ByteReader bytes(file.path);
  for (auto offset = text_start(bytes); offset < bytes.size(); offset += window) {
    if (bytes.read(offset, window).find_first_not_of(" \t\r\n\x1A") != std::string::npos) return false;
  }
  return true;
}

}  // namespace tablecast::formats
