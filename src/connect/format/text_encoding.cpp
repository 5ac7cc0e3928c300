#include "connect/format/text_encoding.h"

#include <algorithm>
#include <array>
#include <memory>

#include <arrow/util/utf8.h>
#include <fcntl.h>
#include <iconv.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"

namespace tablecast::connect {
namespace {

using namespace std::string_view_literals;

constexpr const char* utf8 = "UTF-8";
constexpr std::string_view utf8_mark = "\xEF\xBB\xBF";
constexpr std::size_t block_bytes = limits::mebibyte / 4;

std::string bare_name(std::string_view name) { return replace_all(replace_all(to_lower(name), "-", ""), "_", ""); }

// Takes Polars' and Python's spellings too.
std::string iconv_name(const std::string& name) {
  const auto bare = bare_name(name);
  if (bare == "utf8" || bare == "utf8sig" || bare == "utf8lossy") return utf8;
  if (bare.starts_with("utf16") || bare.starts_with("utf32")) return "utf-" + bare.substr(3);
  return bare.starts_with("latin") ? bare : replace_all(name, "_", "-");
}

using Converter = std::unique_ptr<void, int (*)(iconv_t)>;

Converter open_converter(const std::string& encoding) {
  // An empty name means the locale's encoding, and a suffix such as //IGNORE would drop characters.
  if (!encoding.empty() && !encoding.contains('/')) {
    iconv_t converter = iconv_open(utf8, encoding.c_str());
    if (reinterpret_cast<std::intptr_t>(converter) != -1) return {converter, iconv_close};
  }
  fail(Code::invalid, "'{}' is not a known encoding", encoding);
}

std::optional<std::string> wide_encoding(std::string_view head) {
  if (head.starts_with("\xFF\xFE\0\0"sv)) return "UTF-32LE";
  if (head.starts_with("\0\0\xFE\xFF"sv)) return "UTF-32BE";
  if (head.starts_with("\xFF\xFE")) return "UTF-16LE";
  if (head.starts_with("\xFE\xFF")) return "UTF-16BE";
  // With no mark, UTF-16 shows in the zero half of each separator, digit and Latin letter.
  std::array<std::size_t, 2> zeros{};
  for (std::size_t i = 0; i < head.size(); ++i) zeros.at(i % 2) += head[i] == '\0' ? 1 : 0;
  const auto is_high_half = [&](int half) { return zeros.at(half) > head.size() / 4 + zeros.at(1 - half); };
  if (is_high_half(1)) return "UTF-16LE";
  if (is_high_half(0)) return "UTF-16BE";
  return std::nullopt;
}

void refuse_binary(std::string_view head) {
  if (head.starts_with("PK\x03\x04")) fail(Code::invalid, "It is an Excel workbook or a zip archive, not text");
  if (head.starts_with(old_office_magic)) fail(Code::invalid, "It is an old Excel workbook, not text");
  if (head.starts_with("PAR1\x15")) fail(Code::invalid, "It is a Parquet file, not text");
}

bool is_ascii(char c) { return static_cast<unsigned char>(c) < 0x80U; }

// Calls `visit` on blocks that split no UTF-8 character, until it returns false. Returns whether it never did.
template <typename Visit>
bool all_blocks(const Session& session, const ByteReader& file, const Visit& visit) {
  constexpr std::size_t longest_tail = 3;
  std::string buffer(std::min<std::size_t>(block_bytes, file.size()) + longest_tail, '\0');
  for (std::int64_t offset = 0; offset < file.size();) {
    throw_if_stopped(session.stop);
    const auto count = file.read(offset, buffer);
    if (count == 0) break;
    auto size = std::min(count, block_bytes);
    while (size < count && continues_character(buffer[size])) ++size;
    if (!visit(std::string_view(buffer.data(), size))) return false;
    offset += static_cast<std::int64_t>(size);
  }
  return true;
}

// Whether over half of the runs of bytes past ASCII are well-formed UTF-8, which is next to never so by chance.
bool is_mostly_utf8(const Session& session, const ByteReader& file) {
  std::int64_t balance = 0;
  all_blocks(session, file, [&](std::string_view block) {
    for (const auto* run = std::ranges::find_if_not(block, is_ascii); run != block.end();) {
      const auto* end = std::find_if(run, block.end(), is_ascii);
      balance += arrow::util::ValidateUTF8({run, end}) ? 1 : -1;
      run = std::find_if_not(end, block.end(), is_ascii);
    }
    return true;
  });
  return balance >= 0;
}

Path recode(const Session& session, const ByteReader& file, const std::string& encoding, bool is_lossy) {
  constexpr std::size_t most_growth = 4;
  const auto converter = open_converter(encoding);
  Path path = session.scratch.new_file(".txt");
  const auto copy = open_file(path, O_WRONLY | O_CREAT | O_EXCL);
  std::string input(block_bytes, '\0');
  std::string output(block_bytes * most_growth, '\0');
  const bool is_shift_jis = bare_name(encoding) == "shiftjis" || bare_name(encoding) == "sjis";
  // Null `from` brings out a last letter that was held back in case an accent followed.
  const auto convert = [&](char** from, std::size_t* unread) {
    char* to = output.data();
    std::size_t room = output.size();
    iconv(converter.get(), from, unread, &to, &room);
    const std::string_view text(output.data(), to);
    if (!is_shift_jis) return write_all(copy, text, path);
    // The standard has these two in the places of ASCII's, but programs write and mean ASCII's.
    write_all(copy, replace_all(replace_all(text, "\u00A5", "\\"), "\u203E", "~"), path);
  };
  for (std::int64_t offset = 0; offset < file.size();) {
    throw_if_stopped(session.stop);
    char* from = input.data();
    std::size_t unread = file.read(offset, input);
    if (unread == 0) break;
    convert(&from, &unread);
    offset += from - input.data();
    if (from != input.data()) continue;  // What stopped it, if anything, starts the next block.
    if (!is_lossy) {
      const ByteReader so_far(path);
      fail(Code::invalid, "Line {} is not valid {}. Repair the file, or set 'encoding'", so_far.line_at(so_far.size()),
           encoding);
    }
    write_all(copy, "\xEF\xBF\xBD", path);
    ++offset;
  }
  convert(nullptr, nullptr);
  return path;
}

}  // namespace

void check_encoding(const std::string& name) { open_converter(iconv_name(name)); }

InputFile as_utf8(const Session& session, const InputFile& file, const std::optional<std::string>& encoding) {
  constexpr std::size_t head_bytes = 1024;
  const ByteReader bytes(file.path);
  const auto head = bytes.read(0, head_bytes);
  refuse_binary(head);

  const auto wide = wide_encoding(head);
  std::string name = encoding ? iconv_name(*encoding) : wide.value_or(utf8);
  if (wide && to_lower(*wide).starts_with(name)) name = *wide;  // "utf-16" leaves the byte order open.
  if (head.starts_with(utf8_mark)) name = utf8;
  if (name == utf8) {
    arrow::util::InitializeUTF8();
    if (all_blocks(session, bytes, [](std::string_view block) { return arrow::util::ValidateUTF8(block); }))
      return file;
    // Damaged UTF-8 is refused below: as Windows-1252, its sound characters would all be garbled.
    if (!encoding && !head.starts_with(utf8_mark) && !is_mostly_utf8(session, bytes)) {
      name = "Windows-1252";
      session.log(formatted("{}: It is not UTF-8, so it is read as {}. Set 'encoding' for another", file.name, name));
    }
  }
  return {file.name, recode(session, bytes, name, encoding.transform(bare_name) == "utf8lossy")};
}

std::int64_t text_start(const ByteReader& file) {
  std::int64_t offset = 0;
  while (file.read(offset, utf8_mark.size()) == utf8_mark) offset += std::ssize(utf8_mark);
  return offset;
}

}  // namespace tablecast::connect
