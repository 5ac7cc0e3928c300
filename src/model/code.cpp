#include "model/code.h"

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"

namespace tablecast {
namespace {

void check_path(std::string_view path) {
  for (const auto part : split(path, "/")) {
    if (part.empty() || part == "." || part == ".." || part.contains('\0')) {
      fail(Code::invalid, "'{}' is not a plain relative path", path);
    }
  }
}

// An archive is a series of pieces, each its length in decimal, a colon, and its bytes.
void put(std::string& archive, std::string_view piece) {
  archive.append(std::to_string(piece.size())).append(":").append(piece);
}

std::string take(std::string_view& archive) {
  const auto colon = archive.find(':');
  const auto size = colon == std::string_view::npos ? std::nullopt : parse_integer(archive.substr(0, colon));
  if (!size || *size < 0 || *size > std::ssize(archive.substr(colon + 1))) {
    fail(Code::internal, "A function's stored code is damaged");
  }
  std::string piece(archive.substr(colon + 1, *size));
  archive.remove_prefix(colon + 1 + piece.size());
  return piece;
}

}  // namespace

void check_bundle(const CodeBundle& bundle) {
  check_path(bundle.folder);
  std::size_t bytes = 0;
  for (const auto& [path, content] : bundle.files) {
    check_path(path);
    bytes += content.size();
  }
  if (bundle.files.size() > limits::code_files || bytes > limits::code_bytes) {
    fail(Code::too_large, "The folder '{}' holds {} files and {} MiB; the limits are {} files and {} MiB",
         bundle.folder, bundle.files.size(), bytes / limits::mebibyte, limits::code_files,
         limits::code_bytes / limits::mebibyte);
  }
}

std::string to_archive(const CodeBundle& bundle) {
  std::string archive;
  put(archive, bundle.folder);
  for (const auto& [path, content] : bundle.files) {
    put(archive, path);
    put(archive, content);
  }
  return archive;
}

CodeBundle from_archive(std::string_view archive) {
  CodeBundle bundle{take(archive)};
  while (!archive.empty()) {
    auto path = take(archive);
    bundle.files.emplace(std::move(path), take(archive));
  }
  return bundle;
}

}  // namespace tablecast
