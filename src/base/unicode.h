// UTF-8 by utf8proc, and other encodings by iconv.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace tablecast {

// Removes the first character of `text`, which must not be empty. Bad UTF-8 gives nothing, and loses one byte.
std::optional<char32_t> take_character(std::string_view& text);
bool is_utf8(std::string_view text);
std::string to_utf8(char32_t character);

// Turns bytes of one encoding into UTF-8.
class Decoder {
 public:
  // Throws `invalid` for a name that is not an encoding.
  explicit Decoder(const std::string& encoding);

  // Converts and removes the start of `bytes`, up to a character that does not fit or is cut short.
  std::string take(std::string_view& bytes);
  // A last letter that was held back in case an accent followed.
  std::string finish();

 private:
  std::unique_ptr<void, int (*)(void*)> converter_;
};

// The encoding that the byte-order mark at the start of `bytes` names, if there is one.
std::optional<std::string> marked_encoding(std::string_view bytes);

// A file's text, without its byte-order mark. Throws `invalid`, with the line, if it is not in the encoding that the
// mark names. With no mark the bytes stay as they are, for the caller to check as UTF-8.
std::string decode_text_file(std::string_view bytes);

}  // namespace tablecast
