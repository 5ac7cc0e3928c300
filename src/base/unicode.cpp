#include "base/unicode.h"

#include <algorithm>
#include <array>
#include <cerrno>

#include <iconv.h>
#include <utf8proc.h>

#include "base/error.h"

namespace tablecast {
namespace {

iconv_t open_converter(const std::string& encoding) {
  // An empty name means the locale's encoding, and a suffix such as //IGNORE would drop characters.
  if (!encoding.empty() && !encoding.contains('/')) {
    iconv_t converter = iconv_open("UTF-8", encoding.c_str());
    if (reinterpret_cast<std::intptr_t>(converter) != -1) return converter;
  }
  fail(Code::invalid, "'{}' is not a known encoding", encoding);
}

std::string convert(iconv_t converter, char** from, std::size_t* unread) {
  std::string text;
  std::array<char, 4096> buffer;
  for (bool is_full = true; is_full;) {
    char* to = buffer.data();
    std::size_t room = buffer.size();
    is_full = iconv(converter, from, unread, &to, &room) == static_cast<std::size_t>(-1) && errno == E2BIG;
    text.append(buffer.data(), to);
  }
  return text;
}

}  // namespace

std::optional<char32_t> take_character(std::string_view& text) {
  utf8proc_int32_t character = 0;
  const auto size =
      utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &character);
  text.remove_prefix(size > 0 ? size : 1);
  return size > 0 ? std::optional<char32_t>(character) : std::nullopt;
}

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    if (!take_character(text)) return false;
  }
  return true;
}

std::string to_utf8(char32_t character) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  return {bytes.data(), bytes.data() + utf8proc_encode_char(static_cast<utf8proc_int32_t>(character), bytes.data())};
}

Decoder::Decoder(const std::string& encoding) : converter_(open_converter(encoding), iconv_close) {}

std::string Decoder::take(std::string_view& bytes) {
  char* from = const_cast<char*>(bytes.data());
  std::size_t unread = bytes.size();
  auto text = convert(converter_.get(), &from, &unread);
  bytes.remove_prefix(bytes.size() - unread);
  return text;
}

std::string Decoder::finish() { return convert(converter_.get(), nullptr, nullptr); }

std::optional<std::string> marked_encoding(std::string_view bytes) {
  using namespace std::string_view_literals;
  if (bytes.starts_with("\xEF\xBB\xBF")) return "UTF-8";
  if (bytes.starts_with("\xFF\xFE\0\0"sv)) return "UTF-32LE";
  if (bytes.starts_with("\0\0\xFE\xFF"sv)) return "UTF-32BE";
  if (bytes.starts_with("\xFF\xFE")) return "UTF-16LE";
  if (bytes.starts_with("\xFE\xFF")) return "UTF-16BE";
  return std::nullopt;
}

std::string decode_text_file(std::string_view bytes) {
  const auto encoding = marked_encoding(bytes);
  if (!encoding) return std::string(bytes);
  const auto text = Decoder(*encoding).take(bytes);
  if (!bytes.empty()) {
    fail(Code::invalid, "Line {} is not valid {}. Save the file as UTF-8", std::ranges::count(text, '\n') + 1,
         *encoding);
  }
  return text.substr(std::string_view("\uFEFF").size());
}

}  // namespace tablecast
