// Text files in any encoding, as UTF-8.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "connect/connector.h"
#include "connect/format/input_file.h"

namespace tablecast::connect {

// Whether a byte of UTF-8 is not the first of its character.
inline bool continues_character(char c) { return (static_cast<unsigned char>(c) & 0xC0U) == 0x80U; }

// Throws `invalid` for a name that is not an encoding.
void check_encoding(const std::string& name);

// `file` itself if it is valid UTF-8, else a recoded copy in the scratch folder. With no `encoding` it tells UTF-8,
// UTF-16 and UTF-32 by their content, and takes the rest for Windows-1252. A byte-order mark is kept.
InputFile as_utf8(const Session& session, const InputFile& file, const std::optional<std::string>& encoding);

// Where the text of a UTF-8 file starts: after any byte-order marks.
std::int64_t text_start(const ByteReader& file);

}  // namespace tablecast::connect
