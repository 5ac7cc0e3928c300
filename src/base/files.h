// The local file system. Every failure throws an Error that names the path.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace tablecast {

using Path = std::filesystem::path;

// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_ = -1;
};

// open(2), always with O_CLOEXEC.
Descriptor open_file(const Path& path, int flags, int mode = 0666);
// Returns 0 at the end of the file. `path` is for error messages.
std::size_t read_some(const Descriptor& file, std::span<char> buffer, const Path& path);
void write_all(const Descriptor& file, std::string_view bytes, const Path& path);

std::string read_file(const Path& path);
void write_file(const Path& path, std::string_view bytes, int mode = 0666);

// Makes a file's content, or a folder's list of names, durable.
void sync_path(const Path& path);
// Creates `folder` and its missing parents, durably.
void create_folders(const Path& folder);

struct Move {
  Path from;
  Path to;
};
// Syncs each file, renames it, and syncs each target folder once. After a crash each target is whole or untouched.
void publish_files(std::span<const Move> moves);
// Replaces `path` as a whole, durably.
void replace_file(const Path& path, std::string_view bytes, int mode = 0666);

// Whether `path` is `folder` or lies below it, after following links. Neither has to exist.
bool is_within(const Path& path, const Path& folder);

std::string to_file_uri(const Path& path);
Path from_file_uri(std::string_view uri);

// A new folder that is removed, with its content, on destruction.
class ScratchFolder {
 public:
  explicit ScratchFolder(const Path& parent);
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const Path& path() const { return path_; }
  // A path in the folder that no other call returns.
  Path new_file(std::string_view extension) const;

 private:
  Path path_;
};

}  // namespace tablecast
