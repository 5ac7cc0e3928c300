#include "connectors/cdc/mysql/charset.h"

#include <algorithm>

#include "base/encoding.h"
#include "connectors/cdc/mysql/log_bytes.h"

namespace tablecast::connect::mysql {

Charset::Charset(const Ask& ask, std::uint64_t collation) : ask_(ask) {
  // MariaDB 10.10 and later keep most ids in the second table.
  const auto found = ask_(formatted(R"(SELECT character_set_name, maxlen FROM information_schema.character_sets
    WHERE character_set_name IN (SELECT character_set_name FROM information_schema.collations WHERE id = {0}
    /*M!101001 UNION SELECT character_set_name FROM information_schema.collation_character_set_applicability
      WHERE id = {0} */))",
                                    collation));
  if (found.empty()) damaged(formatted("the server has no collation {}", collation));
  name_ = found[0][0];
  is_one_byte_ = found[0][1] == "1";
}

std::string Charset::convert(std::string_view text) const {
  auto converted =
      ask_(formatted("SELECT CONVERT(CONVERT(X'{}' USING {}) USING utf8mb4)", to_hex(text), name_)).at(0).at(0);
  if (converted.empty() && !is_one_byte_) fail(Code::invalid, "it is not valid {} text", name_);
  return converted.empty() ? "?" : converted;
}

std::string_view Charset::to_utf8(std::string_view text, Arena& arena) {
  if (text.empty() || name_.starts_with("utf8") || is_binary()) return text;
  if (!is_one_byte_) {
    const bool extends_ascii = !name_.starts_with("utf") && name_ != "ucs2";
    if (extends_ascii && std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; })) return text;
    return arena.new_text() = convert(text);
  }
  auto& out = arena.new_text();
  for (const char byte : text) {
    auto& character = characters_[static_cast<unsigned char>(byte)];
    if (!character) character = convert({&byte, 1});
    out += *character;
  }
  return out;
}

}  // namespace tablecast::connect::mysql
