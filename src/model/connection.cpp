#include "model/connection.h"

#include <cctype>

#include "base/error.h"
#include "base/text.h"

namespace tablecast {
namespace {

// Masking a password such as "a" inside every word would ruin the message, and spell the password out.
std::string mask_whole_words(std::string text, std::string_view secret) {
  const auto in_word = [&](std::size_t at) {
    return at < text.size() && std::isalnum(static_cast<unsigned char>(text[at])) != 0;
  };
  for (auto at = text.find(secret); at != std::string::npos; at = text.find(secret, at + 1)) {
    if ((at > 0 && in_word(at - 1)) || in_word(at + secret.size())) continue;
    text.replace(at, secret.size(), masked_secret);
    at += masked_secret.size() - 1;
  }
  return text;
}

}  // namespace

std::optional<std::string> Connection::find(std::string_view field) const {
  const auto found = fields.find(field);
  return found == fields.end() ? std::nullopt : std::optional(found->second.text);
}

std::string Connection::get(std::string_view field) const {
  if (auto text = find(field)) return *text;
  fail(Code::invalid, "The connection needs '{}'", field);
}

std::string Connection::redact(std::string_view text) const {
  constexpr std::size_t too_long_for_chance = 6;
  std::string masked(text);
  for (const auto& [name, value] : fields) {
    if (!value.secret || value.text.empty()) continue;
    masked = value.text.size() >= too_long_for_chance ? replace_all(masked, value.text, masked_secret)
                                                      : mask_whole_words(std::move(masked), value.text);
  }
  return masked;
}

}  // namespace tablecast
