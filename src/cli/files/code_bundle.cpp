#include "cli/files/code_bundle.h"

#include <algorithm>
#include <array>
#include <set>

#include <nlohmann/json.hpp>

#include "base/encoding.h"
#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "base/unicode.h"
#include "cli/files/connection_file.h"
#include "model/home.h"

namespace tablecast::cli {
namespace {

namespace fs = std::filesystem;

bool is_source(const Path& file) {
  return extension_of(file) == ".py" || extension_of(file) == ".sql" || file.filename() == "requirements.txt";
}

// Measures before it reads, so that a folder past the limits is refused quickly.
class Survey {
 public:
  struct File {
    std::string name;
    Path path;
    std::uintmax_t bytes;
  };

  Survey(Path folder, const std::vector<Path>& data_places) : folder_(std::move(folder)) {
    for (const Path& place : data_places) {
      std::error_code unreachable;
      Path real = fs::weakly_canonical(fs::absolute(place), unreachable);
      if (!real.has_filename()) real = real.parent_path();
      for (const char* suffix : {"", "-wal", "-shm", "-journal"}) data_places_.insert(real.string() + suffix);
    }
  }

  void add_root(const Path& root, const std::string& name) {
    // A connection may point at the very folder that holds the code.
    only_source_ = data_places_.contains(fs::canonical(root));
    add_folder(root, name);
  }

  const std::vector<File>& checked_files() {
    std::uintmax_t total = 0;
    for (const File& file : files_) total += file.bytes;
    if (total > limits::code_bytes) refuse(formatted("{} MiB", limits::code_bytes / limits::mebibyte));
    return files_;
  }

 private:
  void add_folder(const Path& folder, const std::string& name) {
    ancestors_.push_back(fs::canonical(folder));
    for (const Path& entry : entries_of(folder)) add_entry(entry, name + "/" + entry.filename().string());
    ancestors_.pop_back();
  }

  void add_entry(const Path& entry, const std::string& name) {
    std::error_code broken_link;
    const Path real = fs::canonical(entry, broken_link);
    if (broken_link || is_never_code(entry) || data_places_.contains(real)) return;
    // Counts folders and files that are left out too, as links can make a walk of any length.
    if (++visited_ > limits::code_entries) refuse(formatted("{} files and folders", limits::code_entries));
    if (fs::is_directory(real)) {
      const bool loops = std::ranges::any_of(ancestors_, [&](const Path& above) { return is_within(above, real); });
      if (!loops) add_folder(entry, name);
    } else if (fs::is_regular_file(real) && (!only_source_ || is_source(entry))) {
      if (!is_utf8(name)) fail(Code::invalid, "The name of {} is not UTF-8. Rename it", entry.string());
      files_.push_back({name, entry, fs::file_size(real)});
      if (files_.size() > limits::code_files) refuse(formatted("{} files", limits::code_files));
    }
  }

  [[noreturn]] void refuse(std::string_view limit) {
    constexpr std::size_t named_files = 5;
    std::ranges::stable_sort(files_, std::greater{}, &File::bytes);
    files_.resize(std::min(files_.size(), named_files));
    std::string largest;
    for (const File& file : files_) largest += formatted("\n  {} ({} bytes)", file.name, file.bytes);
    fail(Code::too_large,
         "{}: A function carries its folder and lib/, and these are over the limit of {}. Move data out of them. "
         "The largest files:{}",
         folder_.string(), limit, largest);
  }

  Path folder_;
  std::set<Path> data_places_;
  bool only_source_ = false;
  std::vector<Path> ancestors_;
  std::size_t visited_ = 0;
  std::vector<File> files_;
};

}  // namespace

CodeBundle bundle_code(const Path& folder, const std::vector<Path>& data_places) {
  CodeBundle code{.folder = folder.filename().string()};
  Survey survey(folder, data_places);
  survey.add_root(folder, code.folder);
  const Path lib = folder.parent_path() / "lib";
  // The system's /lib is beside every top-level folder, such as a container's /app.
  const bool has_lib = fs::is_directory(lib) && code.folder != "lib" && fs::absolute(lib) != "/lib";
  if (has_lib) survey.add_root(lib, "lib");
  for (const auto& file : survey.checked_files()) {
    auto content = read_file(file.path);
    if (extension_of(file.path) == ".py" ||
        (!is_definition(file.path, content) && !is_topic_definition(file.path, content)))
      code.files[file.name] = std::move(content);
  }
  return code;
}

Json to_request(const CodeBundle& code) {
  Json files = Json::object();
  for (const auto& [name, content] : code.files) files[name] = to_base64(content);
  return {{"folder", code.folder}, {"files", std::move(files)}};
}

std::string extension_of(const Path& file) { return to_lower(file.extension().string()); }

bool is_never_code(const Path& path) {
  const auto name = path.filename().string();
  if (name.starts_with('.') || name == "__pycache__" || name == "node_modules") return true;
  constexpr std::array<std::string_view, 3> marks{"pyvenv.cfg", "conda-meta", Home::lock_name};
  std::error_code not_a_folder;
  return std::ranges::any_of(marks, [&](std::string_view mark) { return fs::exists(path / mark, not_a_folder); });
}

std::vector<Path> entries_of(const Path& folder) {
  std::error_code error;
  std::vector<Path> entries(fs::directory_iterator(folder, error), {});
  if (error) fail(Code::invalid, "Cannot read the folder {}: {}", folder.string(), error.message());
  std::ranges::sort(entries);
  return entries;
}

}  // namespace tablecast::cli
