// Text files in any encoding, as UTF-8.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "connect/connector.h"
#include "formats/input_file.h"

namespace tablecast::formats {

// Whether a byte of UTF-8 is not the first of its character.
inline bool continues_character(char c) { return (static_cast<unsigned char>(c) & 0xC0U) == 0x80U; }

// Throws `invalid` for a name that is not an encoding.
void check_encoding(const std::string& name);
// Whether it replaces what it cannot read.
bool is_lossy_encoding(std::string_view name);

// `file` itself if it is valid UTF-8, else a recoded copy in the scratch folder. Its encoding is the one that its
// byte-order mark names, or else `encoding`, or else UTF-8. The mark is kept. Throws `invalid` with the line of the
// first byte that does not fit.
InputFile as_utf8(const connect::Session& session, const InputFile& file, const std::optional<std::string>& encoding);

// Where the text of a UTF-8 file starts: after any byte-order marks.
std::int64_t text_start(const ByteReader& file);

// Whether a UTF-8 file holds nothing but white space.
bool is_blank_text(const InputFile& file);

}  // namespace tablecast::formats
