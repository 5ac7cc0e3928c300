#include "formats/file_format.h"

#include "base/enum_names.h"
#include "base/files.h"
#include "base/text.h"

namespace tablecast::formats {
namespace {

constexpr EnumNames<FileFormat, 4> format_names{"file format", {"csv", "json", "parquet", "excel"}};

}  // namespace

std::optional<FileFormat> parse_file_format(std::string_view name) {
  const auto lower = to_lower(name);
  return lower == "auto" ? std::nullopt : std::optional(format_names.parse(lower));
}

Compression compression_of(std::string_view path) {
  const auto lower = to_lower(path);
  if (lower.ends_with(".gz") || lower.ends_with(".gzip")) return Compression::gzip;
  return lower.ends_with(".zst") || lower.ends_with(".zstd") ? Compression::zstd : Compression::none;
}

std::string extension_of(std::string_view path) {
  const Path name(path);
  return to_lower((compression_of(path) == Compression::none ? name : name.stem()).extension().string());
}

std::optional<FileFormat> find_format(std::string_view path) {
  const auto extension = extension_of(path);
  if (extension == ".csv" || extension == ".tsv" || extension == ".psv" || extension == ".txt") return FileFormat::csv;
  if (extension == ".json" || extension == ".jsonl" || extension == ".ndjson") return FileFormat::json;
  if (extension == ".parquet" || extension == ".pq") return FileFormat::parquet;
  if (extension == ".xlsx" || extension == ".xlsm" || extension == ".xls") return FileFormat::excel;
  return std::nullopt;
}

FileFormat format_of(std::string_view path) {
  if (const auto format = find_format(path)) return *format;
  fail(Code::invalid, "The name '{}' does not show the file's format. Set 'format'", path);
}

}  // namespace tablecast::formats
