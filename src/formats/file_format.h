// What a file's name says about its content.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tablecast::formats {

enum class FileFormat { csv, json, parquet, excel };
enum class Compression { none, gzip, zstd };

// Nothing for "auto".
std::optional<FileFormat> parse_file_format(std::string_view name);

Compression compression_of(std::string_view path);
// In lower case, with its dot, and looking past ".gz" or ".zst". Empty if there is none.
std::string extension_of(std::string_view path);
// Throws `invalid` for an extension that says nothing.
FileFormat format_of(std::string_view path);
// The same, but gives nothing where that throws.
std::optional<FileFormat> find_format(std::string_view path);

}  // namespace tablecast::formats
