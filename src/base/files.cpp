#include "base/files.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <set>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/encoding.h"
#include "base/error.h"
#include "base/ids.h"

namespace tablecast {
namespace {

constexpr std::string_view file_scheme = "file://";

Path parent_of(const Path& path) { return std::filesystem::absolute(path).parent_path(); }

Path resolved(const Path& path) {
  std::error_code unreadable;
  const Path absolute = std::filesystem::absolute(path);
  Path real = std::filesystem::weakly_canonical(absolute, unreadable);
  if (unreadable) real = absolute.lexically_normal();
  return real.has_filename() ? real : real.parent_path();
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) ::close(number_);
}

Descriptor open_file(const Path& path, int flags, int mode) {
  Descriptor file(::open(path.c_str(), flags | O_CLOEXEC, mode));
  if (!file) fail_with_errno("Cannot open " + path.string());
  return file;
}

std::size_t read_some(const Descriptor& file, std::span<char> buffer, const Path& path) {
  while (true) {
    const auto count = ::read(file.get(), buffer.data(), buffer.size());
    if (count >= 0) return static_cast<std::size_t>(count);
    if (errno != EINTR) fail_with_errno("Cannot read " + path.string());
  }
}

void write_all(const Descriptor& file, std::string_view bytes, const Path& path) {
  while (!bytes.empty()) {
    const auto count = ::write(file.get(), bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(count));
    } else if (errno != EINTR) {
      fail_with_errno("Cannot write " + path.string());
    }
  }
}

std::string read_file(const Path& path) {
  const auto file = open_file(path, O_RDONLY);
  std::string content;
  std::array<char, 1 << 16> buffer;
  while (const auto count = read_some(file, buffer, path)) content.append(buffer.data(), count);
  return content;
}

void write_file(const Path& path, std::string_view bytes, int mode) {
  write_all(open_file(path, O_WRONLY | O_CREAT | O_TRUNC, mode), bytes, path);
}

void sync_path(const Path& path) {
  const auto file = open_file(path, O_RDONLY);
  if (::fsync(file.get()) != 0) fail_with_errno("Cannot sync " + path.string());
}

void create_folders(const Path& folder) {
  if (std::filesystem::is_directory(folder)) return;
  const Path parent = parent_of(folder.has_filename() ? folder : folder.parent_path());
  create_folders(parent);
  if (::mkdir(folder.c_str(), 0777) != 0 && (errno != EEXIST || !std::filesystem::is_directory(folder))) {
    fail_with_errno("Cannot create the folder " + folder.string());
  }
  sync_path(parent);
}

void publish_files(std::span<const Move> moves) {
  for (const auto& move : moves) sync_path(move.from);
  std::set<Path> folders;
  for (const auto& move : moves) {
    if (::rename(move.from.c_str(), move.to.c_str()) != 0) fail_with_errno("Cannot write " + move.to.string());
    folders.insert(parent_of(move.to));
  }
  for (const auto& folder : folders) sync_path(folder);
}

void replace_file(const Path& path, std::string_view bytes, int mode) {
  const Move move{parent_of(path) / ("." + random_id() + ".part"), path};
  write_file(move.from, bytes, mode);
  publish_files({&move, 1});
}

bool is_within(const Path& path, const Path& folder) {
  const Path inner = resolved(path);
  const Path outer = resolved(folder);
  return std::ranges::mismatch(outer, inner).in1 == outer.end();
}

std::string to_file_uri(const Path& path) {
  return std::string(file_scheme) + percent_encode(std::filesystem::absolute(path).string(), "/");
}

Path from_file_uri(std::string_view uri) {
  if (!uri.starts_with(file_scheme)) fail(Code::invalid, "'{}' is not a file:// URI", uri);
  return percent_decode(uri.substr(file_scheme.size()));
}

ScratchFolder::ScratchFolder(const Path& parent) : path_(parent / random_id()) {
  if (::mkdir(path_.c_str(), 0700) != 0) fail_with_errno("Cannot create the folder " + path_.string());
}

ScratchFolder::~ScratchFolder() {
  if (::rmdir(path_.c_str()) == 0) return;
  std::error_code left_for_the_next_start;
  std::filesystem::remove_all(path_, left_for_the_next_start);
}

Path ScratchFolder::new_file(std::string_view extension) const { return path_ / random_id().append(extension); }

}  // namespace tablecast
