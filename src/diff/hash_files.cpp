#include "diff/hash_files.h"

#include <algorithm>
#include <future>
#include <ranges>
#include <set>
#include <unordered_map>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "store/parquet/remote_file.h"
#include "store/parquet/row_hash.h"
#include "store/parquet/scan_reader.h"

namespace tablecast::diff {
namespace {

constexpr std::int64_t hash_bytes = sizeof(std::uint64_t);
constexpr int parts_of_disk = 10;  // LIMIT: The cache may take one of them.

bool is_worth_keeping(const DataFile& file) {
  constexpr std::int64_t many_rows = 100'000;
  return !file.checksum.empty() && file.rows >= many_rows && !store::is_staged(file);
}

// Where a file of the store is, or would be in the cache.
Path place_of(const DataFile& file) { return file.remote ? *file.remote->cache_path() : from_file_uri(file.uri); }

void write_hashes(const Scan& scan, std::int64_t row, std::int64_t end, const Path& path, const Workspace& workspace) {
  const auto file = open_file(path, O_WRONLY | O_CREAT, 0600);
  ::lseek(file.get(), row * hash_bytes, SEEK_SET);
  for (store::ScanReader reader(scan, row); row < end;) {
    workspace.check_not_stopped();
    const auto batch = reader.next();
    if (!batch) fail(Code::internal, "A version has fewer rows than the catalog says");
    const auto hashes = hash_rows(*batch) | std::views::transform(&Hash::low) | std::ranges::to<std::vector>();
    const auto count = std::min(std::ssize(hashes), end - row);
    write_all(file, {reinterpret_cast<const char*>(hashes.data()), static_cast<std::size_t>(count * hash_bytes)}, path);
    row += count;
  }
}

void keep_within_budget(const Path& folder) {
  std::error_code just_deleted;
  std::vector<std::pair<std::filesystem::file_time_type, Path>> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    files.emplace_back(entry.last_write_time(just_deleted), entry);
  }
  std::ranges::sort(files, std::greater());
  const auto cache_bytes = space(folder).capacity / parts_of_disk;
  std::uintmax_t bytes = 0;
  for (const auto& [time, path] : files) {
    if (bytes > cache_bytes) std::filesystem::remove(path, just_deleted);
    if (const auto size = file_size(path, just_deleted); !just_deleted) bytes += size;
  }
}

Descriptor open_hashes(const Schema& schema, DataFile data, const Workspace& workspace) {
  const Scan scan = Scan::of_files(schema, {data});
  const auto half = is_worth_keeping(data) ? data.rows / 2 : 0;
  const auto write = [&](const Path& path) {
    auto first_half = std::async(half == 0 ? std::launch::deferred : std::launch::async,
                                 [&] { write_hashes(scan, 0, half, path, workspace); });
    write_hashes(scan, half, data.rows, path, workspace);
    first_half.get();
  };
  if (!is_worth_keeping(data)) data.checksum.clear();
  const auto name = replace_all(row_hash_algorithm, "/", "-");
  return open_file(cached_file(data, name, data.rows * hash_bytes, write, workspace), O_RDONLY);
}

// Streams the hash of each row of a frame with no deletions. `workspace` must outlive it.
class StoredHashes {
 public:
  StoredHashes(const Scan& scan, const Workspace& workspace);

  bool has_ended() const { return at_ == buffer_.size(); }
  std::uint64_t hash() const { return buffer_[at_]; }
  std::int64_t row() const { return row_; }
  void advance() {
    ++row_;
    if (++at_ == buffer_.size()) refill();
  }

 private:
  void refill();

  Workspace workspace_;
  Schema schema_;
  std::vector<DataFile> files_;  // Those not yet opened, last first.
  Descriptor file_;
  std::vector<std::uint64_t> buffer_;
  std::size_t at_ = 0;
  std::int64_t row_ = 0;
};

StoredHashes::StoredHashes(const Scan& scan, const Workspace& workspace)
    : workspace_(workspace), schema_(scan.schema), files_(scan.files()) {
  std::ranges::reverse(files_);
  refill();
}

void StoredHashes::refill() {
  constexpr std::size_t hashes_per_read = 1 << 15;
  workspace_.check_not_stopped();
  buffer_.resize(hashes_per_read);
  at_ = 0;
  const std::span bytes(reinterpret_cast<char*>(buffer_.data()), hashes_per_read * hash_bytes);
  std::size_t filled = 0;
  while (filled < bytes.size() && (file_ || !files_.empty())) {
    if (!file_) {
      file_ = open_hashes(schema_, files_.back(), workspace_);
      files_.pop_back();
    }
    const auto count = read_some(file_, bytes.subspan(filled), "row hashes");
    if (count == 0) file_ = {};
    filled += count;
  }
  buffer_.resize(filled / hash_bytes);
}

using Waiting = std::unordered_multimap<std::uint64_t, std::int64_t>;

bool pair_off(StoredHashes& side, Waiting& others) {
  const auto found = side.has_ended() ? others.end() : others.find(side.hash());
  if (found == others.end()) return false;
  others.erase(found);
  side.advance();
  return true;
}

void set_aside(StoredHashes& side, Waiting& waiting) {
  if (side.has_ended()) return;
  waiting.emplace(side.hash(), side.row());
  side.advance();
}

std::vector<std::int64_t> rows_of(const Waiting& waiting) {
  auto rows = waiting | std::views::values | std::ranges::to<std::vector>();
  std::ranges::sort(rows);
  return rows;
}

}  // namespace

Path cached_file(const DataFile& data, std::string_view name, std::optional<std::int64_t> bytes,
                 const std::function<void(const Path&)>& write, const Workspace& workspace) {
  const bool is_stored = !data.checksum.empty() && !store::is_staged(data);
  const Path place = is_stored ? place_of(data) : Path();
  Path kept = place.parent_path() / "hashes" / formatted("{}.{}", place.stem().string(), name);
  if (std::error_code is_missing; is_stored && bytes && std::cmp_not_equal(file_size(kept, is_missing), *bytes))
    std::filesystem::remove(kept);
  if (is_stored && ::utimensat(AT_FDCWD, kept.c_str(), nullptr, 0) == 0) return kept;
  Path made = workspace.scratch.new_file(".cache");
  write(made);
  if (!is_stored) return made;
  create_folders(kept.parent_path());
  keep_within_budget(kept.parent_path());
  publish_files(std::array{Move{made, kept}});
  return kept;
}

void forget_files(const Path& folder, const std::vector<std::string>& names) {
  const auto stem_of = [](const std::string& name) { return name.substr(0, name.find('.')); };
  const auto stems = names | std::views::transform(stem_of) | std::ranges::to<std::set>();
  std::error_code has_no_cache;
  for (const auto& entry : std::filesystem::directory_iterator(folder / "hashes", has_no_cache)) {
    if (stems.contains(stem_of(entry.path().filename()))) std::filesystem::remove(entry);
  }
}

void forget_all_files(const Path& folder) {
  std::error_code has_no_cache;
  for (const auto& entry : std::filesystem::directory_iterator(folder / "hashes", has_no_cache)) {
    std::filesystem::remove(entry);
  }
}

void prepare_hash_files(const Scan& scan, const Workspace& workspace) {
  for (const auto& file : scan.files()) {
    if (is_worth_keeping(file) && exists(place_of(file))) open_hashes(scan.schema, file, workspace);
  }
}

std::optional<UnmatchedRows> align(const Scan& old, const Scan& current, const Workspace& workspace) {
  constexpr std::size_t bytes_per_waiting_row = 64;
  const auto most_waiting = workspace.memory_bytes / bytes_per_waiting_row;
  if (std::cmp_greater(std::abs(old.rows - current.rows), most_waiting)) return std::nullopt;

  StoredHashes left(old, workspace);
  StoredHashes right(current, workspace);
  Waiting left_waiting, right_waiting;
  while (!left.has_ended() || !right.has_ended()) {
    if (!left.has_ended() && !right.has_ended() && left.hash() == right.hash()) {
      left.advance();
      right.advance();
    } else if (!pair_off(left, right_waiting) && !pair_off(right, left_waiting)) {
      set_aside(left, left_waiting);
      set_aside(right, right_waiting);
      if (left_waiting.size() + right_waiting.size() > most_waiting) return std::nullopt;
    }
  }
  return UnmatchedRows{rows_of(left_waiting), rows_of(right_waiting)};
}

}  // namespace tablecast::diff
