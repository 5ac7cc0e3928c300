// Bytes as text.
#pragma once

#include <string>
#include <string_view>

namespace tablecast {

std::string to_hex(std::string_view bytes);
std::string to_base64(std::string_view bytes);
std::string from_base64(std::string_view text);  // Throws `invalid`.

// Escapes all but letters, digits, "-._~" and the characters in `keep`.
std::string percent_encode(std::string_view text, std::string_view keep = "");
std::string percent_decode(std::string_view text);

// SHA-256, in hexadecimal.
std::string content_hash(std::string_view bytes);

}  // namespace tablecast
